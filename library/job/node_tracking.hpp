#pragma once

#include "actors/trainer/tracker_link.hpp"
#include "library/job/node_setup.hpp"

namespace troupe::internal {

/// How a node finds the Tracker in the run's store, and what it makes when its own turn comes.
tracker_link_settings tracking_of(const node_setup& setup, node& home, executor& storage);

}  // namespace troupe::internal
