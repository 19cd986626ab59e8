#pragma once

#include <span>

#include "learning/data/csv/sample.hpp"

namespace troupe::internal {

/// The sample, and so the separator, with which most rows fit the job. Refuses the file if two fit
/// equally well.
const csv_sample& choose_separator(const text_file& file, std::span<const csv_sample> samples,
                                   const csv_expectation& expected);

}  // namespace troupe::internal
