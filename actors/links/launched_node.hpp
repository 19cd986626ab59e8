#pragma once

#include "config/cluster.hpp"
#include "config/launcher.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// Makes the launcher's rank a node of `cluster`, and fills in the Tracker's address if only the
/// launcher knows it. Refuses a launcher whose ranks are not the cluster's nodes.
node_index seat_node(cluster_spec& cluster, const launcher_seat& seat);

/// Gives a node that has no host of its own, in a job whose Tracker is elsewhere, the address from
/// which this machine reaches the Tracker. Waits up to `start_timeout` for the Tracker's name.
void find_own_host(cluster_spec& cluster, node_index index);

}  // namespace troupe::internal
