#pragma once

// Tells a header from a row of data, for a file in which the job's names find none.

#include <cstddef>
#include <cstdint>
#include <span>

#include "learning/data/csv/sample.hpp"

namespace troupe::internal {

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

/// Compares the first of `rows`, which has `layout.cells` cells, with the rest.
row_evidence examine_first_row(std::span<const sample_row> rows, const csv_layout& layout,
                               const csv_expectation& expected);

enum class row_verdict : std::uint8_t { data, header, unclear };

/// The first row below any titles, which are short, or padded with empty cells.
std::size_t header_candidate(const csv_sample& sample, const csv_layout& layout,
                             const csv_expectation& expected);

/// What the first of `rows` is, by its cells unless `data.header` is true.
row_verdict classify_first_row(std::span<const sample_row> rows, const csv_layout& layout,
                               const csv_expectation& expected);

}  // namespace troupe::internal
