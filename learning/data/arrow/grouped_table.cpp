#include "learning/data/arrow/grouped_table.hpp"

#include <algorithm>
#include <utility>

#include "config/error.hpp"
#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/column_rows.hpp"

namespace troupe::internal {
namespace {

class grouped_reader final : public table_reader {
 public:
  grouped_reader(std::unique_ptr<grouped_table> file, const table_request& request)
      : file_(std::move(file)),
        wanted_(request.columns),
        known_names_(request.known_names()),
        groups_{0, file_->schema().groups.size()} {
    for (std::size_t wanted = 0; const auto& place : find_stored_columns(*file_, request)) {
      if (place) {
        places_.push_back(*place);
        found_.push_back(wanted);
      }
      ++wanted;
    }
  }

  file_description describe() const override {
    const std::vector<std::string> names = innermost_names(file_->schema());
    return {.name = file_->name(),
            .unit = "row",
            .layout = fmt::format("{}, {}", count_of(names.size(), "typed column"),
                                  count_of(file_->schema().groups.size(), "row group")),
            .notes = note_ignored_columns(names, known_names_)};
  }

  std::vector<file_piece> cut(std::uint64_t bytes) const override {
    std::vector<file_piece> pieces{{0, 0, 0}};
    for (const stored_group& group : file_->schema().groups) {
      if (const file_piece last = pieces.back();
          !file_->is_copy() && last.end > last.first && last.bytes + group.bytes / 2 > bytes)
        pieces.push_back({last.end, last.end, 0});
      ++pieces.back().end;
      pieces.back().bytes += group.bytes;
    }
    return pieces;
  }

  void seek(const file_piece& piece, std::uint64_t first_line) override {
    const std::size_t count = file_->schema().groups.size();
    if (piece.first > std::min(piece.end, count) || (piece.end > count && piece.end != UINT64_MAX))
      throw bad_input("{}: has changed while it was being read", file_->name());
    groups_ = {piece.first, std::min(piece.end, count) - piece.first};
    first_row_ = first_line;
    rows_ = 0;
    held_ = {};
    is_started_ = false;
  }

  piece_report report() const override {
    return {.first = groups_.first, .end = groups_.end(), .lines = rows_};
  }

  row_status next(std::size_t most, bool /*waits*/, column_batch& out) override {
    out.clear(wanted_.size());
    if (!std::exchange(is_started_, true))
      file_->start(groups_, places_, std::max<std::size_t>(most, 1024));
    if (held_.count == 0) {
      if (!file_->next(batch_))
        return row_status::end;
      held_ = {0, batch_.rows};
    }
    const range rows{held_.first, std::min(held_.count, most)};
    held_ = {rows.end(), held_.count - rows.count};
    for (std::size_t column = 0; column < found_.size(); ++column) {
      if (rows.count == batch_.rows)
        std::swap(batch_.columns[column], out.columns[found_[column]]);
      else
        copy_rows(batch_.columns[column], rows, out.columns[found_[column]]);
    }
    for (std::size_t row = 0; row < rows.count; ++row)
      out.lines.push_back(first_row_ + rows_++);
    add_problems(rows, out.problems);
    return row_status::row;
  }

  bool has_column(std::size_t wanted) const override {
    return std::ranges::binary_search(found_, wanted);
  }

  std::string column_title(std::size_t wanted) const override {
    return fmt::format("column \"{}\"", excerpt(wanted_[wanted].name));
  }

 private:
  void add_problems(range rows, std::vector<row_problem>& out) const {
    for (const garbled_cell& cell : batch_.garbled) {
      const auto row = static_cast<std::uint32_t>(cell.row - rows.first);
      if (cell.row < rows.first || cell.row >= rows.end() ||
          (!out.empty() && out.back().row == row))
        continue;
      out.push_back({.column = column_title(found_[cell.column]),
                     .reason =
                         "holds a zero byte, or bytes that are no characters of UTF-8; correct "
                         "them, or store the column as binary",
                     .row = row});
    }
  }

  std::unique_ptr<grouped_table> file_;
  std::vector<wanted_column> wanted_;
  std::vector<std::string> known_names_;
  /// For each column that is read, its place in the schema and in `wanted_`.
  std::vector<std::uint32_t> places_;
  std::vector<std::size_t> found_;

  range groups_;
  std::uint64_t first_row_ = 1;
  std::uint64_t rows_ = 0;
  bool is_started_ = false;
  decoded_batch batch_;
  /// The rows of `batch_` that have not been given yet.
  range held_;
};

}  // namespace

std::vector<std::optional<std::uint32_t>> find_stored_columns(const grouped_table& file,
                                                              const table_request& request) {
  const std::vector<stored_column>& columns = file.schema().columns;
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &stored_column::name);
  const name_index index(names);
  std::vector<std::optional<std::uint32_t>> places;
  for (const wanted_column& wanted : request.columns) {
    const auto place = index.find(wanted.name);
    if (!place && wanted.is_required) {
      throw bad_input("{}: has {} (for {})", file.name(), no_such_column(wanted.name, names),
                      wanted.key);
    }
    if (index.is_repeated(wanted.name)) {
      throw bad_input("{}: has several columns \"{}\" (for {}); rename all but one", file.name(),
                      excerpt(wanted.name), wanted.key);
    }
    if (place && columns[*place].shape == arrow_protocol::column_shape::meaningless) {
      throw bad_input(
          "{}, column \"{}\": its type {} has no meaning as a feature (for {}); use numbers, "
          "texts, dates or times, or one list of them, and name a struct's field as "
          "\"struct.field\"",
          file.name(), excerpt(wanted.name), columns[*place].type_name, wanted.key);
    }
    places.emplace_back(place);
  }
  return places;
}

std::vector<std::string> innermost_names(const stored_schema& schema) {
  std::vector<std::string> names;
  bool may_be_struct = false;
  for (const stored_column& column : schema.columns) {
    if (may_be_struct && column.name.starts_with(names.back() + '.'))
      names.pop_back();
    names.push_back(column.name);
    may_be_struct = column.shape == arrow_protocol::column_shape::meaningless;
  }
  return names;
}

std::unique_ptr<table_reader> read_groups(std::unique_ptr<grouped_table> table,
                                          const table_request& request) {
  return std::make_unique<grouped_reader>(std::move(table), request);
}

}  // namespace troupe::internal
