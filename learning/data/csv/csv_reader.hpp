#pragma once

#include <memory>
#include <span>

#include "learning/data/columns/table_reader.hpp"
#include "learning/data/csv/layout.hpp"

namespace troupe::internal {

/// Its columns are those of `expected` and then `kept`, whose names may be indices. All are text.
std::unique_ptr<table_reader> open_csv(text_file file, const csv_expectation& expected,
                                       std::span<const wanted_column> kept);

}  // namespace troupe::internal
