#pragma once

// For a process that runs only one of a job's nodes.

#include <string>
#include <string_view>

#include "config/cluster.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// `option` is how the user named the node, such as `--node`.
node_index find_node(const cluster_spec& cluster, const std::string& name, std::string_view option);

/// For a node that is started by itself, and will dial `tracker`.
void require_tracker_port(const cluster_spec& cluster, const address& tracker,
                          std::string_view option);

}  // namespace troupe::internal
