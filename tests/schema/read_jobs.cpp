// Reads jobs as `troupe check` does, one from each line of standard input, and answers each with a
// line of JSON: its `error`, or its `meaning`. A process for each would take minutes.

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "learning/job/prepared_job.hpp"

namespace troupe::internal {
namespace {

using nlohmann::json;

json meaning_of(const period& when) {
  return {when.every_steps, when.every_time.count(), when.after};
}

json meaning_of(const cluster_spec& cluster) {
  json nodes;
  for (const node_spec& each : cluster.nodes)
    nodes.push_back({to_string(each.where), each.works, each.serves});
  return {nodes,
          cluster.worker_groups,
          cluster.server_groups,
          cluster.share_parameters,
          cluster.threads_per_worker,
          to_string(cluster.transport),
          to_string(cluster.compute_precision),
          to_string(cluster.wire_precision),
          cluster.failure_timeout.count(),
          cluster.rejoin_timeout.count(),
          cluster.start_timeout.count(),
          cluster.step_timeout.count(),
          cluster.max_restarts,
          cluster.insecure};
}

json meaning_of(const train_spec& train) {
  return {meaning_of(train.checkpoint),
          meaning_of(train.report),
          meaning_of(train.debug.value_or(period{})),
          meaning_of(train.validate.value_or(measuring_spec{}).when),
          train.warmup_steps,
          train.sync_every,
          train.balance.on_bad_verdict,
          train.balance.degree,
          train.balance.batches,
          train.balance.ratio,
          train.balance.log};
}

/// The job's identity, and those settings with a default that the identity leaves out.
json meaning_of(const prepared_job& job) {
  return {job.identity,
          meaning_of(job.spec.cluster),
          meaning_of(job.spec.train),
          job.layout.parts.is_partitioned,
          job.spec.telemetry.enabled,
          to_string(job.spec.telemetry.listen)};
}

json answer(const std::string& text) {
  try {
    return {{"meaning", meaning_of(prepared_job(parse_job(text, "."))).dump()}};
  } catch (const error& cause) {
    return {{"error", cause.what()}};
  }
}

}  // namespace
}  // namespace troupe::internal

// NOLINTNEXTLINE(bugprone-exception-escape): any other exception is to fail the test.
int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << troupe::internal::answer(line) << '\n' << std::flush;
}
