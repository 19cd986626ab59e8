#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "actors/runtime/links/launched_node.hpp"
#include "actors/runtime/links/node_addresses.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/node_policy.hpp"
#include "apps/launcher/node_process.hpp"
#include "config/names.hpp"
#include "config/plain_text.hpp"
#include "learning/data/scan/block_release.hpp"
#include "learning/data/scan/cache_folder.hpp"
#include "learning/net/metrics/metric_type.hpp"
#include "learning/net/metrics/metrics_json.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/node_selection.hpp"
#include "library/job/node_setup.hpp"
#include "library/job/run_recorder.hpp"
#include "library/telemetry/pages.hpp"

namespace troupe::internal {
namespace {

struct run_arguments {
  job_arguments job;
  std::filesystem::path out;
  bool fresh = false;
  /// Empty to start every node.
  std::string node;
  std::string listen;
  std::string advertise;
  std::string trace;
  /// 0 if the run may outlive the process that started it.
  int parent = 0;
};

namespace fs = std::filesystem;

void print_set(std::string_view name, const std::optional<set_result>& set) {
  if (!set)
    return;
  for (task_metrics& task : split_by_task(headline_metrics(set->metrics))) {
    std::stable_partition(task.metrics.begin(), task.metrics.end(),
                          [](auto& each) { return each.first != "loss"; });
    std::vector<std::string> parts;
    for (const auto& [metric, value] : task.metrics)
      parts.push_back(fmt::format("{} {:.4f}", metric, value));
    if (task.label.empty())
      parts.push_back("over " + count_of(set->rows, "row"));
    const std::string whose = task.label.empty() ? "" : fmt::format("tasks.{}: ", task.label);
    fmt::print("{} {}{}\n", name, plain_text(whose), fmt::join(parts, ", "));
  }
}

void print_results(const fs::path& out, int status) {
  const auto summary = read_summary(out);
  if (summary && status > stopped_by_signal && summary->status == "stopped")
    log_info(
        "stopped with {} saved; run the same command to go on, or name its folder to predict, eval "
        "or export",
        count_of(summary->steps, "step"));
  if (!summary || status != 0)
    return;
  fmt::print("finished {} in {:.1f} s, at {:.0f} samples/s\n", count_of(summary->steps, "step"),
             summary->train_seconds, summary->samples_per_second());
  if (summary->best_step)
    fmt::print("{}kept the model of step {}, which validated best\n",
               summary->stopped_early ? "stopped early, and " : "", *summary->best_step);
  if (summary->best_step == 0U && summary->steps > 0)
    log_warning(
        "no validation was better than the one before training, so this run has learnt nothing; "
        "the rows may be too few, their features may say nothing new of the label (see troupe "
        "data), or train.optimizer.lr may be too high");
  if (!summary->positive_class.empty())
    fmt::print("positive class: {}\n", plain_text(summary->positive_class));
  for (const auto& [label, positive] : summary->positive_classes)
    fmt::print("positive class of {}: {}\n", plain_text(label), plain_text(positive));
  print_set("validation", summary->validation);
  print_set("test", summary->test);
  if (summary->skipped_rows > 0)
    fmt::print("skipped {}\n", count_of(summary->skipped_rows, "bad row"));
  fmt::print("model: {}\n", (out / run_files::model).string());
}

bool already_finished(const node_setup& setup) {
  const auto summary = setup.job->finished_in(setup.out);
  if (!summary)
    return false;
  log_info("the job in {} is already finished; {}", setup.out.string(),
           summary->stopped_early ? "it stopped early, so more steps would change nothing"
                                  : "raise train.epochs or train.steps to go on");
  print_results(setup.out, 0);
  return true;
}

fs::file_time_type summary_time(const fs::path& out) {
  std::error_code absent;
  return fs::last_write_time(out / run_files::summary, absent);
}

/// Nodes are forked, so they share the scanned data, and a restart takes milliseconds.
supervision_result launch_nodes(const node_setup& common, std::vector<open_port>& ports,
                                std::vector<std::optional<telemetry_port>>& telemetry) {
  const cluster_spec& cluster = common.job->spec.cluster;
  // An earlier run's summary stays until the first generation begins.
  const auto has_failed = [&common, earlier = summary_time(common.out)] {
    return summary_time(common.out) != earlier &&
           read_summary(common.out).value_or(run_summary{}).status == "failed";
  };
  node_supervision plan{{},
                        cluster.max_restarts,
                        cluster.failure_timeout + cluster.rejoin_timeout,
                        has_failed,
                        [&common] { return newest_checkpoint_step(common.out); }};
  for (node_index index = 0; index < ports.size(); ++index) {
    plan.children.push_back(
        {"node " + cluster.nodes[index].name, [&common, &ports, &telemetry, index](std::uint32_t) {
           node_setup setup = common;
           setup.index = index;
           setup.advertised = ports[index].advertised;
           setup.tracker = ports[tracker_node].advertised;
           listener own = std::move(ports[index].socket);
           auto own_telemetry = std::move(telemetry[index]);
           ports.clear();
           telemetry.clear();
           return setup.job->finished_in(setup.out)
                      ? 0
                      : run_node_process(setup, std::move(own), std::move(own_telemetry), true);
         }});
  }
  return supervise_nodes(plan);
}

int run_all_nodes(const run_arguments& arguments, job description) {
  const cluster_spec cluster = description.cluster;
  std::vector<node_addresses> addresses;
  for (node_index index = 0; index < cluster.nodes.size(); ++index)
    addresses.push_back(choose_addresses(cluster, index));
  const node_setup setup = prepare_nodes(std::move(description), arguments.out, arguments.fresh);
  if (!arguments.fresh && already_finished(setup))
    return 0;
  std::vector<std::optional<telemetry_port>> telemetry;
  for (node_index index = 0; index < cluster.nodes.size(); ++index)
    telemetry.push_back(
        open_telemetry_port(setup.job->spec, index, addresses[index].advertise.host, setup.out));
  run_lock lock(setup.out);
  std::vector<open_port> ports;
  for (node_index index = 0; index < cluster.nodes.size(); ++index)
    ports.push_back(open_node_port(cluster, index, addresses[index]));
  claim_folder(lock, *setup.job, arguments.fresh);
  announce(*setup.job);
  announce(telemetry[tracker_node]);

  release_blocks(setup.job->data);
  const supervision_result result = launch_nodes(setup, ports, telemetry);
  // The job may have been finished by the time that the supervisor gave up on it.
  const int status = setup.job->finished_in(setup.out) ? 0 : result.status;
  if (status != 0 && !result.cause.empty()) {
    const bool stopped = status > stopped_by_signal;
    // The Tracker knows the cause best, if it lived to write it down.
    const auto summary = read_summary(setup.out);
    write_log(stopped ? log_level::warning : log_level::error,
              summary && !summary->error.empty() ? summary->error : result.cause);
    if (!summary) {
      auto& port = telemetry[tracker_node];
      const auto cache =
          port ? std::make_shared<telemetry_cache>(setup.job->spec.cluster, tracker_node) : nullptr;
      run_recorder(setup.job, setup.out, cache)
          .conclude_abandoned(stopped ? ending::stopped : ending::failed,
                              stopped ? "" : result.cause);
      if (port)
        serve_ending(std::move(*port), cache, cluster);
    }
  }
  print_results(setup.out, status);
  return status;
}

launcher_rank require_launcher() {
  if (const auto rank = find_launcher())
    return *rank;
  throw bad_input(
      "--node auto: no launcher gave this process a rank; start it with mpirun, srun or torchrun, "
      "or in a Kubernetes indexed Job. A batch script is no job step, so use srun inside it");
}

address_overrides overrides_of(const run_arguments& arguments) {
  address_overrides overrides;
  if (!arguments.listen.empty())
    overrides.listen = parse_address(arguments.listen, "--listen");
  if (!arguments.advertise.empty())
    overrides.advertise = parse_address(arguments.advertise, "--advertise");
  return overrides;
}

int run_one_node(const run_arguments& arguments, job description) {
  if (arguments.fresh)
    throw bad_input(
        "--fresh cannot be used with --node, since a restart of the node would wipe the "
        "job's progress; remove the folder, or choose another --out");
  const address_overrides overrides = overrides_of(arguments);
  const auto rank = arguments.node == "auto" ? std::optional{require_launcher()} : std::nullopt;
  const node_index index = rank ? node_of_rank(description.cluster, *rank, overrides)
                                : find_node(description.cluster, arguments.node, "--node");
  const cluster_spec cluster = description.cluster;
  const node_addresses addresses = choose_addresses(cluster, index, overrides);
  const address tracker = index == tracker_node ? addresses.advertise : cluster.nodes[0].where;
  require_tracker_port(cluster, tracker, "--node");

  node_setup setup = prepare_nodes(std::move(description), arguments.out, false, index);
  // A launcher joins the output of its ranks.
  const bool prints = !rank || index == tracker_node;
  if (prints ? already_finished(setup) : setup.job->finished_in(setup.out).has_value())
    return 0;
  auto telemetry = open_telemetry_port(setup.job->spec, index, addresses.advertise.host, setup.out);
  std::optional<run_lock> lock;
  // Other nodes read the label as soon as the Tracker's port accepts them, so it comes first.
  if (index == tracker_node)
    claim_folder(lock.emplace(setup.out, true), *setup.job, false);
  open_port port = open_node_port(cluster, index, addresses);
  if (rank)
    require_reachable(*rank, addresses, port);
  if (index == tracker_node) {
    announce(*setup.job);
    announce(telemetry);
  }
  setup.index = index;
  setup.advertised = port.advertised;
  setup.tracker = tracker;
  const int status = exit_status_of(
      [&] { return run_node_process(setup, std::move(port.socket), std::move(telemetry), false); });
  std::_Exit(exit_status_of([&] {
    if (setup.job->data.cache)
      setup.job->data.cache->release();
    if (prints)
      print_results(setup.out, status);
    return status;
  }));
}

void stop_with_parent(pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  // The parent may have died before that took effect.
  if (::getppid() != parent)
    throw bad_input("--parent: process {} has ended, or did not start this one", parent);
}

int run_job(const run_arguments& arguments) {
  if (arguments.parent != 0)
    stop_with_parent(arguments.parent);
  job_arguments given = arguments.job;
  if (!arguments.trace.empty()) {
    // A job's paths may hold ${NAME}. What such a variable holds is taken as it is.
    ::setenv("TROUPE_TRACE_FILE", arguments.trace.c_str(), 1);
    given.overrides.settings.emplace_back("telemetry.trace=${TROUPE_TRACE_FILE}");
  }
  return (arguments.node.empty() ? run_all_nodes : run_one_node)(arguments, given.load());
}

void declare_run(command_parser& parser) {
  run_arguments& arguments = parser.runs(run_job);
  arguments.job.declare(parser);
  parser.text("--out", "DIR", arguments.out, "The folder for the model, metrics and checkpoints")
      .required();
  parser.flag("--fresh", arguments.fresh, "Starts over, replacing the run in DIR");
  const command_option node =
      parser.text("--node", "NAME", arguments.node,
                  "Runs only this node, or with auto that of the launcher's rank");
  parser
      .text("--listen", "HOST[:PORT]", arguments.listen,
            "Where the node listens (its host and port in the job)")
      .needs(node);
  parser
      .text("--advertise", "HOST[:PORT]", arguments.advertise,
            "Where the other nodes reach it (where it listens)")
      .needs(node);
  parser.text("--trace", "FILE", arguments.trace,
              "Writes a timeline of all actors, which Perfetto opens");
  parser.count("--parent", 1, std::numeric_limits<pid_t>::max(), arguments.parent,
               "The id of the process that starts the run, which then stops if that ends");
}

}  // namespace

command_type run_command() {
  return {"run", "Train a job, or resume it", declare_run};
}

}  // namespace troupe::internal
