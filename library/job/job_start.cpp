#include "library/job/job_start.hpp"

#include <algorithm>

#include "actors/monitor/trace_file.hpp"
#include "actors/runtime/log.hpp"
#include "config/names.hpp"

namespace troupe::internal {

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void claim_folder(run_lock& lock, const prepared_job& job, bool fresh) {
  const std::filesystem::path& trace = job.spec.telemetry.trace;
  if (!trace.empty())
    check_trace(trace);
  lock.label(job.identity, fresh, job.data.globs, job.data.preprocessing->to_run_json(),
             job.origin_record);
  if (!trace.empty())
    begin_trace(trace);
}

void announce(const prepared_job& job) {
  const cluster_spec& cluster = job.spec.cluster;
  for (const std::string& line : job.initial.report())
    log_info("train.init_from: {}", line);
  const auto in_groups = [](std::size_t groups, const std::string& each) {
    return groups == 1 ? each : fmt::format("{} groups of {}", groups, each);
  };
  log_info("training {} on {}: {}, {}, exchange {}", count_of(job.total_steps, "step"),
           count_of(cluster.nodes.size(), "node"),
           in_groups(cluster.worker_groups, count_of(cluster.workers, "worker")),
           in_groups(cluster.server_groups, count_of(cluster.servers, "server")),
           to_string(cluster.exchange));
}

node_index find_node(const cluster_spec& cluster, const std::string& name,
                     std::string_view option) {
  std::vector<std::string_view> names;
  names.reserve(cluster.nodes.size());
  for (const node_spec& entry : cluster.nodes)
    names.emplace_back(entry.name);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    throw bad_input("{}: the job has no node \"{}\"; {}", option, excerpt(name),
                    suggest_name(name, names));
  return static_cast<node_index>(found - names.begin());
}

void require_tracker_port(const cluster_spec& cluster, const address& tracker,
                          std::string_view option) {
  if (tracker.port == 0 && cluster.nodes.size() > 1)
    throw bad_input(
        "{} needs the Tracker's port, so that nodes can find each other; set "
        "cluster.nodes[0].port, or cluster.tracker or TROUPE_TRACKER to HOST:PORT",
        option);
}

}  // namespace troupe::internal
