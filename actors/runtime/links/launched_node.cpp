#include "actors/runtime/links/launched_node.hpp"

#include <algorithm>

#include "actors/runtime/links/own_host.hpp"
#include "config/error.hpp"

namespace troupe::internal {
namespace {

void find_own_host(cluster_spec& cluster, node_index index) {
  const address& tracker = cluster.nodes[tracker_node].where;
  if (is_loopback(tracker.host) || !is_loopback(cluster.nodes[index].where.host))
    return;
  cluster.nodes[index].where.host =
      own_host_towards(tracker, cluster.start_timeout, "cluster.start_timeout");
}

void take_tracker_address(cluster_spec& cluster, const address& offered, bool may_be_loopback) {
  const auto has_no_host = [](const node_spec& entry) { return is_loopback(entry.where.host); };
  node_spec& first = cluster.nodes[tracker_node];
  // torchrun names even a lone machine by its host name, which would need TLS for nothing.
  const bool stays_local = may_be_loopback && std::ranges::all_of(cluster.nodes, has_no_host);
  if (has_no_host(first) && !stays_local)
    first.where.host = offered.host;
  first.where.port = offered.port;
}

}  // namespace

node_index node_of_rank(cluster_spec& cluster, const launcher_rank& launched,
                        const address_overrides& overrides) {
  const std::size_t nodes = cluster.nodes.size();
  if (launched.size && *launched.size != nodes)
    throw bad_input(
        "--node auto: {}'s count of ranks is {}, but that of cluster.nodes is {}; make them agree",
        launched.launcher, *launched.size, nodes);
  if (launched.rank >= nodes)
    throw bad_input(
        "--node auto: {} is {}, but the count of cluster.nodes is {}; give each rank a node",
        launched.rank_variable, launched.rank, nodes);
  const bool has_own_host =
      overrides.advertise || (overrides.listen && !is_wildcard(overrides.listen->host));
  if (cluster.nodes[tracker_node].where.port == 0 && launched.tracker)
    take_tracker_address(cluster, *launched.tracker, launched.on_one_host == true && !has_own_host);
  if (!has_own_host)
    find_own_host(cluster, launched.rank);
  await_own_name(choose_addresses(cluster, launched.rank, overrides).listen.host,
                 cluster.start_timeout, "cluster.start_timeout");
  return launched.rank;
}

void require_reachable(const launcher_rank& launched, const node_addresses& where,
                       const open_port& port) {
  const std::string& host = port.host_for_others(where);
  if (launched.on_one_host == false && is_loopback(host))
    throw bad_input(
        "--node auto: {} has ranks on other machines, which cannot reach this one at {}; set "
        "TROUPE_TRACKER to an address of rank 0's machine that they can dial",
        launched.launcher, host);
}

}  // namespace troupe::internal
