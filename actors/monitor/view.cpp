#include "actors/monitor/view.hpp"

#include <fmt/core.h>

#include <array>

namespace troupe::internal {

std::optional<double> job_view::seconds_left() const {
  // The first step pays for warming up, so it says nothing about the pace.
  if (status != "running" || only_measures || step < first_step + 2 || step >= total_steps)
    return std::nullopt;
  return (train_seconds - earlier_train_seconds) * static_cast<double>(total_steps - step) /
         static_cast<double>(step - first_step);
}

std::string_view to_string(node_state state) {
  constexpr std::array<std::string_view, 3> names = {"live", "silent", "absent"};
  return names.at(static_cast<std::size_t>(state));
}

std::string name_of(actor_address actor) {
  const std::string_view name = role_names.at(static_cast<std::size_t>(actor.kind));
  return actor.kind == role::tracker || actor.kind == role::barrier
             ? std::string(name)
             : fmt::format("{} {}", name, actor.index);
}

std::string name_of_node(const cluster_view& view, node_index node) {
  if (const auto joiner = view.joiner_names.find(node); joiner != view.joiner_names.end())
    return joiner->second;
  return node < view.node_names.size() ? view.node_names[node] : fmt::format("#{}", node);
}

std::uint64_t step_of(const cluster_view& view) {
  if (view.job)
    return view.job->step;
  std::optional<std::uint64_t> slowest;
  for (const placed_actor& worker : actors_of(view, role::worker))
    slowest = std::min(slowest.value_or(worker.report->step), worker.report->step);
  if (slowest)
    return *slowest;
  const auto servers = actors_of(view, role::server);
  return servers.empty() ? 0 : servers.front().report->step;
}

std::vector<placed_actor> actors_of(const cluster_view& view, std::optional<role> kind) {
  std::vector<placed_actor> actors;
  for (const node_view& host : view.nodes) {
    for (const actor_report& actor : host.report->actors) {
      if (!kind || actor.address.kind == *kind)
        actors.push_back({&host, &actor});
    }
  }
  return actors;
}

}  // namespace troupe::internal
