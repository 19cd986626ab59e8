#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/csv/dialect.hpp"
#include "learning/data/text/cell_rules.hpp"
#include "learning/data/text/label_map.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

/// What is known of a CSV file before it is opened.
struct csv_expectation {
  const csv_dialect& dialect;
  const table_columns& columns;
  std::span<const label_map> labels;
  const cell_rules& cells;
  const std::string& comment;
  reading_rules rules;
  bool labelled = true;
};

/// How one CSV file is laid out.
struct csv_layout {
  static constexpr std::size_t absent = SIZE_MAX;

  record_syntax syntax;
  /// The bytes before its rows.
  std::size_t head_bytes = 0;
  /// 0 without a header.
  std::uint64_t header_line = 0;
  /// Whether the header was told from data by its cells alone.
  bool header_is_inferred = false;
  std::size_t title_lines = 0;
  /// From the header or `data.columns`, or empty.
  std::vector<std::string> names;

  /// How many cells a row has, and how many of them come before its trailing separators.
  std::size_t cells = 0;
  std::size_t width = 0;
  /// The cell of each of `table_columns::all`. Only one that is not needed can be `absent`.
  std::vector<std::size_t> places;
  /// Whether any of those was found by counting, and not by its name in a header.
  bool is_positional = false;
  bool has_row_numbers = false;
  /// The first row, if there is no header though the job does not say so.
  std::string first_row;
};

/// Works the layout out from the file's first lines, and reads none of them. Nothing if the file is
/// empty. Refuses one that is ambiguous or lacks a column.
std::optional<csv_layout> find_layout(text_file& file, const csv_expectation& expected);

}  // namespace troupe::internal
