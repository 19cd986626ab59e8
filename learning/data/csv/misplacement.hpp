#pragma once

// Columns that are known by their place alone can be read wrongly with no bad row to show it.

#include <span>
#include <string>

#include "learning/data/csv/layout.hpp"
#include "learning/data/csv/sample.hpp"

namespace troupe::internal {

/// Whether the first column is the index that pandas writes: it has no name in `layout`'s header,
/// or its whole numbers ascend.
bool begins_with_row_numbers(std::span<const sample_row> rows, const csv_layout& layout);

/// Why the columns cannot be where `layout` has them, and the remedy. Empty if they can.
std::string why_misplaced(std::span<const sample_row> rows, const csv_layout& layout,
                          const csv_expectation& expected);

}  // namespace troupe::internal
