#pragma once

#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// Drops the blocks that these sets keep in memory, which they load again if they are read. The
/// system cannot free a deleted file of the cache while any process has a block of it mapped.
void release_blocks(const job_data& data);

}  // namespace troupe::internal
