#pragma once

#include <memory>

#include "config/nested_option.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// The keys of `data` that `scan_rows` reads for itself.
extern const option_group scan_options;

/// Reads the keys of `data` that name the files, finishes it, has the files parsed into the cache,
/// checks every row, and fits `format` to those that train.
job_data scan_rows(const std::shared_ptr<row_format>& format, section& options,
                   const lineage& origin);

}  // namespace troupe::internal
