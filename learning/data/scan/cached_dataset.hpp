#pragma once

#include <cstdint>
#include <memory>

#include "learning/data/scan/ready_dataset.hpp"
#include "learning/data/scan/set_scanner.hpp"

namespace troupe::internal {

/// The rows of a scanned set, read from the cache. `format` must be fitted. Without `has_streams`,
/// a shuffle keeps the order that runs of format 1 have.
std::shared_ptr<const ready_dataset> make_cached_dataset(scanned_set set,
                                                         std::shared_ptr<const row_format> format,
                                                         bool has_streams);

}  // namespace troupe::internal
