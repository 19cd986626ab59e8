#pragma once

#include <vector>

#include "actors/runtime/node.hpp"
#include "messages/training_setup.hpp"

namespace troupe::internal {

/// The Workers, Collectives, Stub, Servers and Barrier that one generation puts on this node.
std::vector<new_actor> make_generation_actors(const training_setup& setup, executors& threads);

}  // namespace troupe::internal
