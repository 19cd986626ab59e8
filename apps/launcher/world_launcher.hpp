#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

struct world_launch {
  /// The Tracker's, with `size` set. Without `out`, a world that may restart keeps its checkpoints
  /// in a temporary folder.
  communicator_options options;
  bool fresh = false;
  /// None never restarts.
  std::optional<std::uint32_t> max_restarts;
  /// A rank's whole process. Its environment says which rank it is, and where the Tracker listens.
  std::function<int()> program;
};

/// Runs a Tracker and its ranks as processes on this machine, and returns the exit status.
int launch_world(world_launch plan);

}  // namespace troupe::internal
