#pragma once

#include <span>
#include <string>

#include "learning/data/csv/layout.hpp"
#include "learning/data/csv/sample.hpp"

namespace troupe::internal {

// Each fills in the `names`, `cells`, `width` and `places` of `layout`, and returns why it cannot,
// or an empty text. `rows` are those that may hold data.

/// For a file whose `header` names its columns.
std::string place_by_header(const sample_row& header, std::span<const sample_row> rows,
                            const csv_expectation& expected, csv_layout& layout);

/// For one whose columns are where `data.columns` or their indices say, but for a label and a
/// weight that are not needed and left out.
std::string place_by_position(std::span<const sample_row> rows, const csv_expectation& expected,
                              csv_layout& layout);

}  // namespace troupe::internal
