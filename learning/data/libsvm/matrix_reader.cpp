#include "learning/data/libsvm/matrix_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/data/arrow/stored_table.hpp"
#include "learning/data/features/column_cells.hpp"
#include "learning/data/libsvm/entry_row.hpp"

namespace troupe::internal {
namespace {

/// Places among the columns that are read. The kept ones follow.
enum matrix_column : std::uint8_t { indices_at, values_at, label_at, weight_at, first_kept_at };

table_request matrix_request(const reading_purpose& purpose) {
  const std::string key = "a sparse matrix, as the format libsvm needs";
  table_request request{{{"indices", key},
                         {"values", key},
                         {"label", key, purpose.labelled},
                         {"weight", key, false}}};
  for (const std::string& name : purpose.keep)
    request.columns.push_back({name, "--keep"});
  return request;
}

class matrix_reader final : public row_reader {
 public:
  matrix_reader(std::unique_ptr<table_reader> table, std::uint64_t shift, const cell_rules& cells,
                const label_map& labels, const reading_purpose& purpose)
      : table_(std::move(table)),
        shift_(shift),
        rules_(cells),
        labels_(labels),
        labelled_(purpose.labelled),
        keeps_content_(purpose.keeps_content) {}

  file_description describe() const override {
    file_description file = table_->describe();
    file.layout = "a sparse matrix";
    file.label_columns = {table_->column_title(label_at)};
    return file;
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override { return table_->cut(bytes); }
  piece_report report() const override { return table_->report(); }
  void seek(const file_piece& piece, std::uint64_t first_line) override {
    table_->seek(piece, first_line);
  }

  row_status next(std::size_t most, bool waits, extracted_rows& out) override {
    row_writer writer(out, keeps_content_);
    const row_status found = table_->next(most, waits, rows_);
    if (found != row_status::row)
      return found;
    out.lines = rows_.lines;
    auto unread = rows_.problems.begin();
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      keep_cells(row, out);
      if (unread != rows_.problems.end() && unread->row == row) {
        writer.add_bad_row(*unread++);
        continue;
      }
      try {
        add_row(row, writer, out);
      } catch (const cell_problem& problem) {
        writer.add_bad_row({table_->column_title(current_), problem.reason});
      }
    }
    return found;
  }

 private:
  /// Later problems are blamed on this column.
  column_cells enter(std::size_t column) {
    current_ = column;
    return {rows_.columns[column], decimal_style::point, rules_, notation_};
  }

  void keep_cells(std::size_t row, extracted_rows& out) {
    try {
      for (std::size_t column = first_kept_at; column < rows_.columns.size(); ++column)
        out.kept.push_back(enter(column).spell(row));
    } catch (const cell_problem& problem) {
      throw bad_input("{}, row {}, {}: {}", table_->describe().name, rows_.lines[row],
                      table_->column_title(current_), problem.reason);
    }
  }

  void add_row(std::size_t row, row_writer& writer, extracted_rows& out) {
    read_indices(row);
    read_values(row);
    const label name = labelled_ ? read_label(row) : label{};
    const float weight = labelled_ && table_->has_column(weight_at) ? read_weight(row) : 1;
    write_entry_row(name, weight, entries_, keeps_content_, writer, out);
  }

  void read_indices(std::size_t row) {
    current_ = indices_at;
    const typed_column& indices = rows_.columns[indices_at];
    const range own = indices.values_of(row);
    const bool is_signed = indices.type == value_type::integer;
    entries_.clear();
    for (std::size_t value = own.first; value < own.end(); ++value) {
      if ((!is_signed && indices.type != value_type::unsigned_integer) || indices.is_null(value) ||
          (is_signed && indices.integers[value] < 0))
        throw cell_problem{"holds an index that is no whole number from 0 on; correct it"};
      entries_.push_back({static_cast<std::uint64_t>(indices.integers[value]) + shift_});
    }
  }

  void read_values(std::size_t row) {
    const column_cells cells = enter(values_at);
    const typed_column& values = rows_.columns[values_at];
    const range own = values.values_of(row);
    if (own.count != entries_.size()) {
      throw cell_problem{fmt::format("has {} for {} indices; give one for each",
                                     count_of(own.count, "value"), entries_.size())};
    }
    for (std::size_t value = own.first; key_entry & entry : entries_) {
      // Going by a float's shortest decimal, as `number` does, would give the same float.
      const bool is_plain = values.type >= value_type::float32 && !rules_.has_list() &&
                            std::abs(values.reals[value]) <= std::numeric_limits<float>::max();
      entry.value = static_cast<float>(is_plain ? values.reals[value] : cells.number(value).value);
      ++value;
    }
  }

  label read_label(std::size_t row) {
    const column_cells cells = enter(label_at);
    const std::string_view text = cells.text(cells.single(row), storage_);
    const parsed_number parsed = rules_.label_number(text, decimal_style::point);
    label name = labels_.read(text, parsed);
    if (std::string reason = why_bad_label(labels_, name, text, parsed); !reason.empty())
      throw cell_problem{std::move(reason)};
    return name;
  }

  float read_weight(std::size_t row) {
    const column_cells cells = enter(weight_at);
    const parsed_number weight = cells.number(cells.single(row));
    if (weight.status != number_status::fine || weight.value < 0)
      throw cell_problem{"the weight is missing or negative; give 0 or more"};
    return static_cast<float>(weight.value);
  }

  std::unique_ptr<table_reader> table_;
  std::uint64_t shift_;
  const cell_rules& rules_;
  const label_map& labels_;
  bool labelled_;
  bool keeps_content_;
  cell_notation notation_;

  column_batch rows_;
  std::size_t current_ = 0;
  std::vector<key_entry> entries_;
  std::string storage_;
};

}  // namespace

std::unique_ptr<row_reader> make_matrix_reader(const std::filesystem::path& file,
                                               std::uint64_t shift, const cell_rules& cells,
                                               const label_map& labels,
                                               const reading_purpose& purpose) {
  const table_request request = matrix_request(purpose);
  return std::make_unique<matrix_reader>(purpose.table != nullptr
                                             ? purpose.table->open(request)
                                             : stored_table_type().open(file, request),
                                         shift, cells, labels, purpose);
}

}  // namespace troupe::internal
