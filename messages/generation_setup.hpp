#pragma once

#include <memory>
#include <string>
#include <vector>

#include "messages/buffer_pool.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

/// What one node's actors share during one generation: the Tracker's `place`, and the node's pool.
struct generation_setup {
  std::uint64_t generation = 0;
  node_index here = 0;
  placement actors;
  /// Of the ranks on this node, ascending.
  std::vector<neighbours> ranks;
  starting_point start;
  std::shared_ptr<buffer_pool> pool;
  /// This node's.
  std::string node_name;
  /// All members, if any is a joiner.
  std::vector<named_node> nodes;
};

}  // namespace troupe::internal
