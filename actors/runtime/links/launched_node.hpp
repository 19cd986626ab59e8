#pragma once

#include "actors/runtime/links/node_addresses.hpp"
#include "config/launcher.hpp"

namespace troupe::internal {

/// Makes the launcher's rank a node of `cluster`, and fills in the addresses that neither the job
/// nor `overrides` gives: the Tracker's from the launcher, and the node's own from its route to the
/// Tracker. It waits up to `start_timeout` for that route, or for the node's own name to resolve,
/// so it comes before the node has any actor. Refuses ranks that are not the cluster's nodes.
node_index node_of_rank(cluster_spec& cluster, const launcher_rank& launched,
                        const address_overrides& overrides);

/// Refuses a port that only this machine can reach, if the launcher says that ranks are on others.
void require_reachable(const launcher_rank& launched, const node_addresses& where,
                       const open_port& port);

}  // namespace troupe::internal
