#pragma once

// What people are told of a table's columns and features.

#include <cstddef>
#include <string>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/data/features/feature_set.hpp"

namespace troupe::internal {

/// For `preprocessor::describe_source`.
std::string describe_parts(const source& offered, const feature_set& features,
                           const numeric_transforms& transforms);

/// For `row_format::describe`.
data_listing list_columns(const table_columns& columns, const feature_set& features,
                          const numeric_transforms& transforms);

/// For `row_format::show`.
std::vector<std::string> show_row(const table_columns& columns, const feature_set& features,
                                  const extracted_rows* rows, std::size_t row);

}  // namespace troupe::internal
