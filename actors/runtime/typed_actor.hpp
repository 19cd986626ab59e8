#pragma once

#include <memory>

#include "actors/runtime/node.hpp"

namespace troupe::internal {

/// Spawns the statically typed CAF actor of the address's role, to run `logic`.
std::shared_ptr<local_actor> spawn_typed_actor(caf::actor_system& system,
                                               std::shared_ptr<node> home, actor_address address,
                                               std::shared_ptr<actor_logic> logic);

}  // namespace troupe::internal
