#include "learning/init/file_sample.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/csv/layout.hpp"
#include "learning/data/hive_parts.hpp"
#include "learning/data/table/table_file.hpp"
#include "learning/data/table/table_types.hpp"
#include "learning/data/text/bad_row_budget.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_read_pieces = 64;
constexpr std::uint64_t sampled_piece_bytes = most_read_bytes / most_read_pieces;
constexpr std::uint64_t most_read_cells = 48'000'000;
constexpr std::size_t sampled_batch_rows = 1024;

/// At most `most` of `all`, at even distances from the first on.
template <class Item>
std::vector<Item> spread_over(std::span<const Item> all, std::size_t most) {
  std::vector<Item> chosen;
  const std::size_t count = std::min(all.size(), most);
  for (std::size_t number = 0; number < count; ++number)
    chosen.push_back(all[number * all.size() / count]);
  return chosen;
}

class file_sampler {
 public:
  file_sampler(std::span<const std::string> labels, const reading_keys& keys)
      : keys_(keys), unread_(keys.all), budget_(unread_) {
    section none;
    for (const std::string& label : labels) {
      std::uint64_t index = 0;
      labels_.all.push_back(parse_index(label, index) ? column{column_role::label, {}, index}
                                                      : column{column_role::label, label});
      label_maps_.emplace_back(none, label_kind::classes, reading_rules::canonical);
    }
  }

  table_sample sample(std::span<const std::filesystem::path> files) {
    const auto first = std::ranges::find_if(files, [&](auto& file) { return name_columns(file); });
    const std::span filled{first, files.end()};
    if (filled.empty())
      throw no_rows(files);
    mark_labels(*first);
    mark_unreadable(*first);
    for (const sampled_column& each : columns_) {
      if (each.unreadable.empty())
        kept_.push_back(each.index ? std::to_string(*each.index) : each.name);
    }
    table_sampler sampler(columns_, keys_.cells);
    const std::vector chosen = spread_over(filled, most_read_pieces);
    is_whole_ = chosen.size() == filled.size();
    for (const std::filesystem::path& file : chosen)
      read_file(file, chosen.size(), sampler);
    table_sample result = sampler.finish();
    if (result.rows_read == 0)
      throw no_rows(files);
    result.is_whole = is_whole_;
    result.has_header = has_header_;
    result.style = style_;
    return result;
  }

 private:
  static error no_rows(std::span<const std::filesystem::path> files) {
    return bad_input("{}: has no rows to learn from", files.front().string());
  }

  table_file open(const std::filesystem::path& file, std::span<const std::string> kept) const {
    return {file,
            labels_,
            {keys_.format, keys_.dialect, keys_.notation, keys_.cells, label_maps_, keys_.encoding,
             keys_.comment, reading_rules::canonical},
            {.keep = kept, .set = "train"}};
  }

  /// Empty for a column without a name.
  std::vector<std::string> names_in_text(const std::filesystem::path& file) {
    text_file text(file, content_stream::origin::regular_file, keys_.encoding);
    std::optional<csv_layout> layout =
        find_layout(text, {keys_.dialect, labels_, label_maps_, keys_.cells, keys_.comment,
                           reading_rules::canonical});
    if (!layout)
      return {};
    style_ = keys_.dialect.numbers_with(layout->syntax.separator);
    has_header_ = layout->header_line != 0;
    layout->names.resize(layout->width);
    return layout->names;
  }

  /// Returns false if the file is empty.
  bool name_columns(const std::filesystem::path& file) {
    const table_type* const type = table_type_of(file, keys_.format);
    std::vector<std::string> names = type == nullptr
                                         ? names_in_text(file)
                                         : type->column_names(file, {.encoding = keys_.encoding,
                                                                     .comment = keys_.comment,
                                                                     .names_fields = true});
    if (names.empty())
      return false;
    const name_index own(names);
    for (const auto& part : hive_parts(file)) {
      if (!own.find(part.first))
        names.push_back(part.first);
    }
    for (const std::string& name : names) {
      const bool is_unique = !name.empty() && !own.is_repeated(name);
      columns_.push_back({name, is_unique ? std::nullopt : std::optional{columns_.size()}});
    }
    return true;
  }

  void mark_labels(const std::filesystem::path& file) {
    std::vector<std::string> names(columns_.size());
    std::ranges::transform(columns_, names.begin(), &sampled_column::name);
    const name_index lookup(names);
    for (column& label : labels_.all) {
      const std::size_t place =
          lookup.find(label.title()).value_or(label.index.value_or(names.size()));
      if (place >= names.size()) {
        throw bad_input("{}: has {} (for --label)", file.string(),
                        no_such_column(label.title(), names));
      }
      if (std::exchange(columns_[place].is_label, true))
        throw bad_input("--label: \"{}\" is given twice", excerpt(label.title()));
      if (!columns_[place].index)
        label = {column_role::label, names[place]};
    }
  }

  /// Parquet and Arrow have types, such as maps, that their reader refuses to open.
  void mark_unreadable(const std::filesystem::path& file) {
    if (table_type_of(file, keys_.format) == nullptr)
      return;
    const auto opens = [&](std::span<const std::string> kept) {
      try {
        open(file, kept);
        return true;
      } catch (const error& cause) {
        if (cause.kind() != error_kind::bad_input || kept.empty())
          throw;
        return false;
      }
    };
    std::vector<std::string> names(columns_.size());
    std::ranges::transform(columns_, names.begin(), &sampled_column::name);
    if (opens(names) || !opens({}))
      return;
    for (sampled_column& each : columns_) {
      if (!opens({&each.name, 1}))
        each.unreadable = "its type has no meaning as a feature, or its name is there twice";
    }
  }

  /// The file gets one of `shares` equal parts of what may be read.
  void read_file(const std::filesystem::path& file, std::size_t shares, table_sampler& sampler) {
    table_file table = open(file, kept_);
    const std::uint64_t most_rows = most_read_cells / shares / kept_.size() + 1;
    const std::vector<file_piece> all = table.reader().cut(sampled_piece_bytes);
    const std::vector chosen = spread_over(std::span{all}, most_read_pieces / shares);
    if (chosen.size() == all.size())
      return read_rows(table, most_rows, true, sampler);
    is_whole_ = false;
    for (const file_piece& piece : chosen) {
      table.reader().seek(piece, 1);
      read_rows(table, most_rows / chosen.size() + 1, piece.first == 0, sampler);
    }
  }

  /// A piece that is not `from_start` has no known lines, and may begin within a quoted cell. Its
  /// bad rows are left for training to report.
  void read_rows(table_file& table, std::uint64_t most, bool from_start, table_sampler& sampler) {
    const std::uint64_t end = sampler.rows_read() + most;
    while (table.next(sampled_batch_rows, true) == row_status::row) {
      if (sampler.rows_read() >= end) {
        is_whole_ = false;
        return;
      }
      const column_batch& rows = table.rows();
      auto problem = rows.problems.begin();
      for (std::size_t row = 0; row < rows.size(); ++row) {
        if (problem == rows.problems.end() || problem->row != row) {
          sampler.add_row(table.cells().last(kept_.size()), row);
          continue;
        }
        if (from_start)
          report(*problem, table.reader().describe(), rows.lines[row]);
        ++problem;
      }
    }
  }

  void report(const row_problem& problem, const file_description& file, std::uint64_t line) {
    const std::string text =
        fmt::format("{}, {} {}{}{}: {}", file.name, file.unit, line,
                    problem.column.empty() ? "" : ", ", problem.column, problem.reason);
    if (!problem.may_be_skipped)
      throw bad_input("{}", text);
    budget_.spend(text);
  }

  const reading_keys& keys_;
  section unread_;
  bad_row_budget budget_;
  table_columns labels_;
  std::vector<label_map> label_maps_;

  std::vector<sampled_column> columns_;
  /// The names or indices of those that can be read.
  std::vector<std::string> kept_;
  decimal_style style_ = decimal_style::point;
  bool has_header_ = true;
  bool is_whole_ = true;
};

}  // namespace

table_sample sample_files(std::span<const std::filesystem::path> files,
                          std::span<const std::string> labels, const reading_keys& keys) {
  return file_sampler(labels, keys).sample(files);
}

}  // namespace troupe::internal
