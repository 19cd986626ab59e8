#pragma once

// How the diagnosis names actors and nodes.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// Such as `worker 2 on node w1`.
inline std::string name_with_node(const cluster_view& view, const placed_actor& actor) {
  const actor_address address = actor.report->address;
  const bool is_numbered = address.kind == role::worker || address.kind == role::server ||
                           address.kind == role::collective;
  return fmt::format(
      "{} on node {}",
      is_numbered ? name_of(address)
                  : fmt::format("the {}", role_names.at(static_cast<std::size_t>(address.kind))),
      name_of_node(view, actor.node->index));
}

/// Names the first few, and counts the rest.
inline std::string list_in_words(std::vector<std::string> names) {
  constexpr std::size_t most_named = 4;
  if (const std::size_t count = names.size(); count > most_named + 1) {
    names.resize(most_named);
    names.push_back(fmt::format("{} more", count - most_named));
  }
  if (names.size() < 2)
    return names.empty() ? "" : names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

/// Such as `worker 2 and server 2`; empty if the node has neither.
inline std::string workers_and_servers_of(const node_view& host) {
  std::vector<std::string> names;
  for (const actor_report& actor : host.report->actors) {
    if (actor.address.kind == role::worker || actor.address.kind == role::server)
      names.push_back(name_of(actor.address));
  }
  return list_in_words(std::move(names));
}

}  // namespace troupe::internal
