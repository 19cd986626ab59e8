#pragma once

#include <vector>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// What a rank knows of itself. Nodes are named `tracker` and `rank R`. `hosts` has each rank's
/// node, and `failure` says why its world has failed, if it has.
cluster_view view_of_rank(node_report report, node_index here, const std::vector<node_index>& hosts,
                          const std::string& failure);

}  // namespace troupe::internal
