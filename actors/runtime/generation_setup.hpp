#pragma once

#include <memory>
#include <vector>

#include "actors/runtime/actor_logic.hpp"
#include "messages/buffer_pool.hpp"

namespace troupe::internal {

/// What one node's actors share during one generation.
struct generation_setup {
  std::uint64_t generation = 0;
  node_index here = 0;
  placement actors;
  /// Of the ranks on this node, ascending.
  std::vector<neighbours> ranks;
  starting_point start;
  std::shared_ptr<buffer_pool> pool;
};

struct new_actor {
  actor_address address;
  std::shared_ptr<actor_logic> logic;
};

}  // namespace troupe::internal
