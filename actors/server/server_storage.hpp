#pragma once

// A Server's reads and writes of the disk. Both block, so they run on an executor.

#include <map>
#include <vector>

#include "actors/runtime/training_setup.hpp"
#include "actors/server/lookup_state.hpp"
#include "actors/server/slice_state.hpp"

namespace troupe::internal {

struct server_content {
  std::vector<message::put> slices;
  /// By lookup.
  std::vector<lookup_tables> tables;
};

/// A Server's slices and tables at one version, by slice and by lookup.
struct pinned_version {
  std::map<std::uint32_t, slice_version> slices;
  std::map<std::uint32_t, pinned_lookup> lookups;
  /// As in `message::save`.
  bool at_once = false;
};

/// What the Server holds as the generation starts: from its checkpoint, from the run that the job
/// continues, or the initial values.
server_content load_server(const training_setup& setup, std::uint32_t server,
                           bool holds_global_rows);

/// Writes the Server's shard of a checkpoint into the generation's own folder.
shard_record save_server(const training_setup& setup, std::uint32_t server, std::uint64_t version,
                         const pinned_version& content);

}  // namespace troupe::internal
