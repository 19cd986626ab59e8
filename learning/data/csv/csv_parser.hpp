#pragma once

#include <memory>

#include "learning/data/csv/layout.hpp"
#include "learning/data/text/text_format.hpp"

namespace troupe::internal {

/// Refuses a column to keep that `file` does not have.
std::unique_ptr<row_parser> make_csv_parser(csv_layout layout, const csv_expectation& expected,
                                            const reading_purpose& purpose, const text_file& file);

}  // namespace troupe::internal
