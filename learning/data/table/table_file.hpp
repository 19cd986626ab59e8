#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/csv/dialect.hpp"
#include "learning/data/features/column_cells.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// How a job or a model reads its files, whatever their format.
struct table_reading {
  /// `data.format`, or empty.
  const std::string& format;
  const csv_dialect& dialect;
  const cell_notation& notation;
  const cell_rules& cells;
  std::span<const label_map> labels;
  const std::string& encoding;
  const std::string& comment;
  reading_rules rules;
};

/// Binds `columns` to the first training file. Returns false if it is empty, and so cannot say.
bool bind_to_file(table_columns& columns, const std::filesystem::path& file,
                  const table_reading& reading);

/// As `row_format::check_files`.
void check_table_files(std::span<const std::filesystem::path> files, const table_columns& columns,
                       const table_reading& reading, const reading_purpose& purpose);

/// An open file of any format of tables, with the columns that its folders' names add to it, or the
/// table of a `reading_purpose`. Columns are numbered as in `table_columns::all`, and those to keep
/// follow.
class table_file {
 public:
  table_file(const std::filesystem::path& file, table_columns columns, const table_reading& reading,
             const reading_purpose& purpose);

  table_reader& reader() const { return *reader_; }

  row_status next(std::size_t most, bool waits);

  /// These two are of the last rows. A column that the file lacks has missing values.
  const column_batch& rows() const { return rows_; }
  std::span<const column_cells> cells() const { return cells_; }

  bool has(std::size_t number) const;

  /// For messages, such as `column 3 (age)`.
  std::string title(std::size_t number) const;

 private:
  /// Where a column comes from.
  struct column_source {
    std::string name;
    /// Its place among the reader's columns, if the file has it.
    std::optional<std::size_t> place;
    /// What a folder's name gives it.
    std::optional<std::string> constant;
    typed_column repeated;
  };

  void open_by_names(const table_source& table, const table_columns& columns,
                     std::span<const wanted_column> kept, const reading_purpose& purpose);

  table_reading reading_;
  std::unique_ptr<table_reader> reader_;
  std::vector<column_source> sources_;
  column_batch rows_;
  std::vector<column_cells> cells_;
};

}  // namespace troupe::internal
