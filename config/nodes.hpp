#pragma once

#include <vector>

#include "config/cluster.hpp"
#include "config/nested_option.hpp"

namespace troupe::internal {

/// `nodes` and `tracker`.
extern const option_group node_keys;

/// Reads `nodes` and `tracker` from the cluster section, and `TROUPE_TRACKER`. The result has
/// distinct names and addresses, a node that works and a node that serves.
std::vector<node_spec> read_nodes(section& cluster);

}  // namespace troupe::internal
