#include "actors/telemetry/diagnosis.hpp"

#include <algorithm>

#include "actors/telemetry/phrases.hpp"

namespace troupe::internal {
namespace {

std::string progress_of(const cluster_view& view, bool has_bottleneck) {
  if (!view.job)
    return fmt::format("nothing is wrong on node {}; the Tracker's node {} sees the whole job",
                       name_of_node(view, view.here), name_of_node(view, tracker_node));
  const job_view& job = *view.job;
  const std::string place = fmt::format("step {} of {}", job.step, job.total_steps);
  if (job.status == "running")
    return fmt::format("training {} at {:.0f} samples/s{}", place, job.samples_per_second,
                       has_bottleneck ? "" : "; nobody is held up, and input keeps pace");
  if (job.status == "concluding")
    return fmt::format("writing the results of {}", place);
  return fmt::format("{} at {}{}", job.status, place, job.error.empty() ? "" : ": " + job.error);
}

std::vector<finding> nodes_gone_without(const cluster_view& view) {
  std::vector<std::string> names;
  std::optional<node_index> first;
  if (!view.job || view.job->status != "running")
    return {};
  for (const node_view& host : view.nodes) {
    // A link that is younger than the last inspection seems absent too.
    if (host.state == node_state::absent &&
        std::ranges::count(view.job->started_with, host.index) == 0) {
      names.push_back(name_of_node(view, host.index));
      first = first.value_or(host.index);
    }
  }
  if (!first)
    return {};
  return {{"missing_node",
           fmt::format("going on without {} {}, whose actors have moved to the others",
                       names.size() == 1 ? "node" : "nodes", short_list(names)),
           first}};
}

}  // namespace

std::vector<finding> diagnose(const cluster_view& view, const stall_limits& limits) {
  std::vector<finding> findings = find_stalls(view, limits);
  if (!findings.empty())
    return findings;
  if (!view.job || view.job->status == "running")
    findings = find_bottlenecks(view);
  const bool has_bottleneck = !findings.empty();
  for (finding& absence : nodes_gone_without(view))
    findings.push_back(std::move(absence));
  if (view.job || findings.empty())
    findings.push_back({"progress", progress_of(view, has_bottleneck)});
  return findings;
}

}  // namespace troupe::internal
