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

/// Whether the section has the key `nodes`.
bool names_nodes(section& cluster);

/// Of those that a job lists, and again of those that join it.
inline constexpr std::int64_t most_nodes = 4096;

inline constexpr const char* node_name_rule =
    "a name is 1 to 128 printable characters, without \"/\"";
bool is_node_name(std::string_view name);

}  // namespace troupe::internal
