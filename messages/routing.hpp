#pragma once

// Where each role runs and whom it reports to. The runtime asks these, and so names no role itself.

#include <algorithm>
#include <optional>
#include <span>

#include "config/cluster.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

/// Whether an address's index counts the actors of its role. Otherwise a node has at most one.
constexpr bool is_numbered(role kind) {
  return kind == role::worker || kind == role::server || kind == role::collective;
}

/// The node that an actor runs on. None if the placement has no such actor.
inline std::optional<node_index> host_of(actor_address address, const placement& actors) {
  if (address.kind == role::tracker || address.kind == role::barrier)
    return actors.tracker;
  if (!is_numbered(address.kind))
    return address.index;
  const auto& hosts = address.kind == role::server ? actors.servers : actors.workers;
  return address.index < hosts.size() ? std::optional{hosts[address.index]} : std::nullopt;
}

/// Beside a Tracker that others dial, a loopback host only stands for one that is not yet known.
/// The job says nothing of a joiner, so `members` must.
inline bool share_a_machine(const cluster_spec& cluster, std::span<const named_node> members,
                            node_index one, node_index other) {
  if (is_joiner(one) || is_joiner(other)) {
    const auto first = std::ranges::find(members, one, &named_node::node);
    const auto second = std::ranges::find(members, other, &named_node::node);
    return first != members.end() && second != members.end() &&
           (first->host == second->host || (is_loopback(first->host) && is_loopback(second->host)));
  }
  const std::string& host = cluster.nodes[one].where.host;
  return one == other || is_loopback(cluster.nodes.front().where.host) ||
         (host == cluster.nodes[other].where.host && !is_loopback(host));
}

/// Who is told of the faults of a node's actors, and of its new links.
constexpr trainer_at supervisor_of(node_index node) {
  return {node};
}

/// Who is told that one of a node's links has closed. On the Tracker's node that means the loss of
/// a member, which is for the Tracker to handle.
inline actor_address link_supervisor_of(node_index node, node_index tracker) {
  return node == tracker ? actor_address(the_tracker) : supervisor_of(node);
}

}  // namespace troupe::internal
