#include "actors/tracker/member_list.hpp"

#include <fmt/format.h>

namespace troupe::internal {

member_list::member_list(cluster_spec cluster)
    : cluster_(std::move(cluster)), members_(cluster_.nodes.size()) {}

void member_list::join(node_index node, message::join request) {
  members_.at(node) = {std::move(request.info)};
  // A node that has run a generation shows that this Tracker is a restarted one.
  under_way_ = under_way_ || request.last_generation > 0;
}

void member_list::lose(node_index node, duration now) {
  members_.at(node).info.reset();
  members_.at(node).absent_since = now;
}

std::vector<node_index> member_list::joined() const {
  std::vector<node_index> nodes;
  for (node_index node = 0; node < members_.size(); ++node) {
    if (has_joined(node))
      nodes.push_back(node);
  }
  return nodes;
}

std::vector<node_index> member_list::awaited(duration now) const {
  std::vector<node_index> nodes;
  for (node_index node = 0; node < members_.size(); ++node) {
    const member& state = members_[node];
    const bool given_up = node != tracker_node && under_way_ &&
                          (state.leaving || now - state.absent_since >= cluster_.rejoin_timeout);
    if (!state.info && !given_up)
      nodes.push_back(node);
  }
  return nodes;
}

std::string member_list::difference_from_tracker(node_index node) const {
  const auto describe = [&](node_index which) {
    return fmt::format("{} on {}", info(which).build, info(which).instruction_set);
  };
  if (describe(node) == describe(tracker_node))
    return {};
  return fmt::format("{} runs {}, but {} runs {}", name({node}), describe(node),
                     name({tracker_node}), describe(tracker_node));
}

std::vector<node_listing> member_list::listing() const {
  std::vector<node_listing> nodes;
  for (const node_index node : joined())
    nodes.push_back({cluster_.nodes[node].name, info(node)});
  return nodes;
}

std::string member_list::name(const std::vector<node_index>& nodes) const {
  std::vector<std::string_view> names;
  names.reserve(nodes.size());
  for (const node_index node : nodes)
    names.emplace_back(cluster_.nodes.at(node).name);
  return fmt::format("{} {}", nodes.size() == 1 ? "node" : "nodes", fmt::join(names, ", "));
}

}  // namespace troupe::internal
