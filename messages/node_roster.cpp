#include "messages/node_roster.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "learning/base/checksum.hpp"

namespace troupe::internal {

node_index index_of_node(const cluster_spec& cluster, std::string_view name) {
  const auto listed = std::ranges::find(cluster.nodes, name, &node_spec::name);
  if (listed != cluster.nodes.end())
    return static_cast<node_index>(listed - cluster.nodes.begin());
  // Two names in a billion pairs share an index. The second is then refused as a duplicate.
  const std::uint64_t hash = checksum_of(std::as_bytes(std::span(name)));
  return first_joiner + static_cast<node_index>(hash % (no_node - first_joiner));
}

node_roster::node_roster(const cluster_spec& cluster, node_index here, std::string own_name) {
  for (node_index node = 0; node < cluster.nodes.size(); ++node) {
    if (cluster.lists_nodes || node == here)
      lasting_[node] = cluster.nodes[node].name;
  }
  if (is_joiner(here))
    lasting_[here] = std::move(own_name);
  names_ = lasting_;
}

void node_roster::collect_names() {
  names_ = lasting_;
  for (const named_node& member : members_)
    names_.try_emplace(member.node, member.name);
  if (!tracker_.name.empty())
    names_.try_emplace(tracker_.node, tracker_.name);
}

node_index node_roster::tracker() const {
  const std::lock_guard lock(mutex_);
  return tracker_.node;
}

void node_roster::follow(named_node tracker) {
  const std::lock_guard lock(mutex_);
  tracker_ = std::move(tracker);
  collect_names();
}

std::vector<named_node> node_roster::members() const {
  const std::lock_guard lock(mutex_);
  return members_;
}

void node_roster::set_members(std::vector<named_node> members) {
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
  collect_names();
}

std::string node_roster::name_of(node_index node) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(node);
  return found == names_.end() ? fmt::format("#{}", node) : found->second;
}

std::map<node_index, std::string> node_roster::names() const {
  const std::lock_guard lock(mutex_);
  return names_;
}

}  // namespace troupe::internal
