#pragma once

// The parts of a `role_actor` that depend on its role's static type.

#include <memory>

#include "actors/runtime/node.hpp"

namespace caf {
class behavior;
}

namespace troupe::internal {

class role_actor;

/// Takes what that role accepts, and passes it to the actor's logic.
caf::behavior typed_behavior_of(role_actor& actor, role kind);

/// Has the address's lasting actor run `logic`, or else a new one. `lasting` may be null.
std::shared_ptr<local_actor> run_in_typed_actor(caf::actor_system& system, lasting_actors* lasting,
                                                std::shared_ptr<node> home, actor_address address,
                                                std::shared_ptr<actor_logic> logic);

}  // namespace troupe::internal
