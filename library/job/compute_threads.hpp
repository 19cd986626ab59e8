#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "config/cluster.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

struct core_counts {
  /// Those that this process may use, and those of its whole machine.
  double usable = 1;
  double of_machine = 1;

  static core_counts of_this_process();
};

/// How many compute threads a node's Workers and Servers are to share. None if it has the cores for
/// a thread each. Threads that take turns on a core cost far more than Workers that take turns on a
/// thread, and no sum depends on the choice.
std::optional<std::size_t> shared_compute_threads(const cluster_spec& cluster,
                                                  const placement& actors, node_index here,
                                                  core_counts cores,
                                                  std::span<const named_node> members = {});

}  // namespace troupe::internal
