#include "library/job/node_selection.hpp"

#include <algorithm>
#include <vector>

#include "config/names.hpp"

namespace troupe::internal {

node_index find_node(const cluster_spec& cluster, const std::string& name,
                     std::string_view option) {
  std::vector<std::string_view> names;
  names.reserve(cluster.nodes.size());
  for (const node_spec& entry : cluster.nodes)
    names.emplace_back(entry.name);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    throw bad_input("{}: the job has no node \"{}\"; {}{}", option, excerpt(name),
                    suggest_name(name, names),
                    option == "--node" ? "; a node that it does not list needs --join" : "");
  return static_cast<node_index>(found - names.begin());
}

void require_tracker_port(const cluster_spec& cluster, const address& tracker,
                          std::string_view option) {
  if (tracker.port == 0 && cluster.nodes.size() > 1)
    throw bad_input(
        "{} needs the Tracker's port, so that nodes can find each other; set "
        "cluster.nodes[0].port, or cluster.tracker or TROUPE_TRACKER to HOST:PORT",
        option);
}

}  // namespace troupe::internal
