#include "library/ranks/rank_view.hpp"

#include <fmt/format.h>

#include <set>

#include "library/ranks/rank_assignment.hpp"

namespace troupe::internal {
namespace {

/// Seen from one rank, a stall and a slow peer look alike, so it only says whom it waits for.
finding diagnose_rank(const cluster_view& view, const std::string& failure) {
  const std::string own = name_of_node(view, view.here);
  if (!failure.empty())
    return {"stall", fmt::format("{} can make no call: {}", own, failure)};
  for (const placed_actor& actor : actors_of(view, role::collective)) {
    const awaited& wait = actor.report->wait;
    std::set<std::uint32_t> ranks;
    for (const actor_address whom : wait.whom)
      ranks.insert(whom.index);
    if (!ranks.empty())
      return {"waiting",
              fmt::format("{}: {} waits for a {} from {}", wait.where, own, wait.what,
                          name_ranks({ranks.begin(), ranks.end()})),
              std::nullopt, wait.whom.front()};
  }
  return {"progress", fmt::format("{} waits for no other rank", own)};
}

}  // namespace

cluster_view view_of_rank(node_report report, node_index here, const std::vector<node_index>& hosts,
                          const std::string& failure) {
  cluster_view view{.node_names = std::vector<std::string>(hosts.size() + 1, "tracker"),
                    .here = here,
                    .workers_a_group = static_cast<std::uint32_t>(hosts.size())};
  for (std::size_t rank = 0; rank < hosts.size(); ++rank)
    view.node_names.at(hosts[rank]) = fmt::format("rank {}", rank);
  view.nodes.push_back({here, node_state::live, std::make_shared<node_report>(std::move(report))});
  view.diagnosis.push_back(diagnose_rank(view, failure));
  return view;
}

}  // namespace troupe::internal
