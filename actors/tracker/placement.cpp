#include "actors/tracker/placement.hpp"

#include <algorithm>
#include <set>

#include "learning/base/ranges.hpp"

namespace troupe::internal {
namespace {

std::vector<node_index> spread(std::uint32_t actors, const std::vector<node_index>& hosts) {
  std::vector<node_index> spread_out;
  for (std::size_t index = 0; index < hosts.size(); ++index)
    spread_out.insert(spread_out.end(), even_part(actors, hosts.size(), index).count, hosts[index]);
  return spread_out;
}

}  // namespace

placement place_actors(const cluster_spec& cluster, const std::vector<node_index>& live,
                       node_index tracker) {
  const auto has = [&](node_index node, bool node_spec::*given_role) {
    return is_joiner(node) || cluster.nodes[node].*given_role;
  };
  const auto hosts_that = [&](bool node_spec::*has_role) {
    std::vector<node_index> hosts;
    std::copy_if(live.begin(), live.end(), std::back_inserter(hosts),
                 [&](node_index node) { return has(node, has_role); });
    return hosts.empty() ? live : hosts;
  };
  std::vector<node_index> server_hosts = hosts_that(&node_spec::serves);
  // A node that only serves gets its Server before one that also works.
  std::stable_partition(server_hosts.begin(), server_hosts.end(),
                        [&](node_index node) { return !has(node, &node_spec::works); });
  return {spread(cluster.all_workers(), hosts_that(&node_spec::works)),
          spread(cluster.all_servers(), server_hosts), tracker};
}

std::vector<node_index> peers_of(node_index node, const placement& actors, server_reach reach) {
  std::set<node_index> peers;
  const auto connect = [&](node_index one, node_index other) {
    if (one == node || other == node)
      peers.insert({one, other});
  };
  const auto ranks = static_cast<std::uint32_t>(actors.workers.size());
  const std::set<node_index> server_hosts(actors.servers.begin(), actors.servers.end());
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    const node_index host = actors.workers[rank];
    const neighbours around = neighbours_of(rank, ranks);
    connect(host, actors.workers[around.next]);
    connect(host, actors.workers[around.parent]);
    if (reach == server_reach::own_segment)
      connect(host, actors.servers[rank % actors.servers.size()]);
    else
      std::for_each(server_hosts.begin(), server_hosts.end(),
                    [&](node_index other) { connect(host, other); });
  }
  if (reach == server_reach::all_and_each_other) {
    std::set<node_index> hosts = server_hosts;
    hosts.insert(actors.workers.begin(), actors.workers.end());
    if (hosts.contains(node))
      peers = hosts;
  }
  peers.erase(node);
  peers.erase(actors.tracker);
  return {peers.begin(), peers.end()};
}

}  // namespace troupe::internal
