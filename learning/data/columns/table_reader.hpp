#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/base/numbers.hpp"
#include "learning/data/columns/file_reader.hpp"
#include "learning/data/columns/typed_column.hpp"
#include "learning/data/content_stream.hpp"

namespace troupe::internal {

/// The most values that a cell may list, and the most keys that a feature may give a row.
inline constexpr std::size_t most_list_values = 100'000;

/// Some rows of a table.
struct column_batch {
  /// One for each wanted column, with a cell for every row, bad ones too. One that the file lacks
  /// is not looked at.
  std::vector<typed_column> columns;
  /// For each row, its line or its number in the file, from 1.
  std::vector<std::uint64_t> lines;
  /// For each row, how many lines it takes. May be empty if that is always one.
  std::vector<std::uint32_t> line_counts;
  /// The rows that could not be taken apart, ascending.
  std::vector<row_problem> problems;

  std::size_t size() const { return lines.size(); }

  /// Empties it and keeps its memory.
  void clear(std::size_t column_count) {
    columns.resize(column_count);
    for (typed_column& column : columns)
      column.clear();
    clear_rows();
  }

  /// The same, but leaves the columns to the caller.
  void clear_rows() {
    lines.clear();
    line_counts.clear();
    problems.clear();
  }
};

/// Turns a file into typed columns. A column's type may differ from one call to the next.
class table_reader : public file_reader {
 public:
  /// Replaces `out` with 1 to `most` rows, unless it is `end` or, if not `waits`, `later`.
  virtual row_status next(std::size_t most, bool waits, column_batch& out) = 0;

  /// False for a wanted column that is not required, and that the file lacks.
  virtual bool has_column(std::size_t wanted) const = 0;

  /// For messages, such as `column 3 (age)` or `column "age"`.
  virtual std::string column_title(std::size_t wanted) const = 0;

  /// How its texts write numbers, if the job does not say.
  virtual decimal_style numbers() const { return decimal_style::point; }

  /// What to add to the complaint that one of the last rows has a text for a number.
  virtual std::string_view advice(std::size_t /*row*/) const { return {}; }
};

struct wanted_column {
  /// To be compared by `fold_name`. A dot may lead to a nested field.
  std::string name;
  /// Who wants it, such as `data.label` or `--keep`, for the refusal of a file that lacks it.
  std::string key;
  bool is_required = true;
};

inline std::vector<std::string> wanted_names(std::span<const wanted_column> columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const wanted_column& column : columns)
    names.push_back(column.name);
  return names;
}

/// What a file whose columns have names is opened for.
struct table_request {
  /// No two have the same name.
  std::vector<wanted_column> columns;
  content_stream::origin allowed = content_stream::origin::regular_file;
  /// For text: `data.encoding` as `text_file` takes it, and `data.comment`.
  std::string encoding;
  std::string comment;
  /// Columns of the model that are not read now, such as the label in `predict`.
  std::vector<std::string> unread;
  /// Whether `column_names` is to give an object's fields, such as `user.id`, in its place.
  bool names_fields = false;

  /// Those that are not to be reported as ignored.
  std::vector<std::string> known_names() const {
    std::vector<std::string> names = wanted_names(columns);
    names.insert(names.end(), unread.begin(), unread.end());
    return names;
  }
};

/// A format of tables other than CSV. Its file defines a function that returns this, and
/// table/table_types.cpp has a line for it.
struct table_type {
  /// The value of `data.format`.
  std::string_view name;
  /// Those of its files, as `has_suffix` takes them.
  std::string_view suffixes;
  std::unique_ptr<table_reader> (*open)(const std::filesystem::path& file,
                                        const table_request& request);
  /// The file's columns in their order, or none if it is empty. It is asked only for a job that
  /// gives indices or ranges of columns, and `request` then wants no column.
  std::vector<std::string> (*column_names)(const std::filesystem::path& file,
                                           const table_request& request);
  /// Refuses what only all the files of a set can show to be wrong. It reads little, and no pipe.
  void (*check_files)(std::span<const std::filesystem::path> files, const table_request& request);
};

}  // namespace troupe::internal
