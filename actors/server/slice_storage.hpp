#pragma once

// A Server's reads and writes of the disk. Both block, so they run on an executor.

#include <map>
#include <vector>

#include "actors/node/training_setup.hpp"
#include "actors/server/slice_state.hpp"

namespace troupe::internal {

/// The Server's slices as the generation starts: from its checkpoint, from the run that the job
/// continues, or with their initial values.
std::vector<message::put> load_slices(const training_setup& setup, std::uint32_t server);

/// Writes the Server's shard of a checkpoint into the generation's own folder.
shard_record save_slices(const training_setup& setup, std::uint32_t server, std::uint64_t version,
                         const std::map<std::uint32_t, slice_version>& slices);

}  // namespace troupe::internal
