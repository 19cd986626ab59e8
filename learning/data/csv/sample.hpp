#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/csv/layout.hpp"

namespace troupe::internal {

struct sample_row {
  std::size_t filled_cells() const;

  /// As the file has it.
  std::string_view text;
  std::uint64_t line = 0;
  /// Where the next record begins.
  std::size_t end_byte = 0;
  /// Trimmed UTF-8. None if its quotes are wrong.
  std::vector<std::string> cells;
  bool too_wide = false;
};

/// A file's first rows, as they read with one separator.
struct csv_sample {
  record_syntax syntax;
  /// The bytes of a first line that names the separator.
  std::size_t head_bytes = 0;
  std::vector<sample_row> rows;
};

/// A sample for each separator that the file may have.
std::vector<csv_sample> take_samples(text_file& file, const csv_expectation& expected);

/// The commonest count of cells. The first wins a tie.
std::size_t usual_cells(std::span<const sample_row> rows);

/// What a row's cells say for and against its being a header.
struct row_evidence {
  /// Cells that would make it a bad row.
  std::size_t misfits = 0;
  /// Whether it has the only label that is no number.
  bool odd_label = false;
  /// Numbers and known labels, where such belong.
  std::size_t fits = 0;
  /// Missing values, and numbers in any column.
  std::size_t nameless = 0;
  bool has_label = false;
  /// Whether a later row has the same label, or one of the same categories.
  bool label_recurs = false;
  bool category_recurs = false;
};

/// Weighs the first of `rows`, which has `layout.cells` cells, against the rest.
row_evidence weigh_first_row(std::span<const sample_row> rows, const csv_layout& layout,
                             const csv_expectation& expected);

/// Whether the first of `rows` may be the `0,1,2,...` that pandas writes for unnamed columns.
bool counts_columns(std::span<const sample_row> rows);

/// Whether the sample has the separator `other` only as padding or within numbers.
bool explains(const csv_sample& sample, std::string_view other, const csv_dialect& dialect);

/// Refuses a semicolon file with a column such as `950`, `1.200`, or of ten such as `1.200`, unless
/// another number shows that points do not group thousands.
void refuse_grouped_numbers(const text_file& file, std::span<const sample_row> rows,
                            const csv_layout& layout, const csv_expectation& expected);

}  // namespace troupe::internal
