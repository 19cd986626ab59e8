#include "library/job/training_node.hpp"

#include <unistd.h>

#include <algorithm>

#include "actors/barrier/barrier.hpp"
#include "actors/collective/collective.hpp"
#include "actors/monitor/monitor.hpp"
#include "actors/runtime/links/secret_file.hpp"
#include "actors/runtime/log.hpp"
#include "actors/server/server.hpp"
#include "actors/stub/stub.hpp"
#include "actors/tracker/job_tracker.hpp"
#include "actors/trainer/trainer.hpp"
#include "actors/worker/worker.hpp"
#include "config/names.hpp"
#include "config/units.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/storage/model_source.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/run_recorder.hpp"
#include "library/version.hpp"

namespace troupe::internal {
namespace {

std::string describe_period(const period& when, std::uint64_t batches) {
  return when.every_steps == 0 ? "off"
                               : fmt::format("{} batches every {} steps after {}", batches,
                                             when.every_steps, when.after);
}

/// The job's identity, and the settings outside it on which nodes would otherwise talk past each
/// other.
job_identity agreement_of(const prepared_job& job) {
  const cluster_spec& cluster = job.spec.cluster;
  job_identity agreement = job.identity;
  std::string& nodes = agreement["cluster.nodes"];
  for (const node_spec& entry : cluster.nodes)
    nodes += (nodes.empty() ? "" : ", ") + entry.name;
  agreement.merge(arithmetic_settings(cluster));
  agreement["cluster.servers"] = std::to_string(cluster.servers);
  agreement["cluster.server_groups"] = std::to_string(cluster.server_groups);
  agreement["cluster.mesh, and the layers on it"] = job.layout.partitioning;
  agreement["cluster.failure_timeout"] = format_duration(cluster.failure_timeout);
  agreement["the number of steps (train.epochs, train.steps)"] = std::to_string(job.total_steps);
  agreement["telemetry.enabled"] = job.spec.telemetry.enabled ? "true" : "false";
  agreement["train.balance_check"] = job.checks_balance() ? "on" : "off";
  const train_spec& train = job.spec.train;
  agreement["train.validate"] = describe_period(job.validation.when, job.validation.batches);
  agreement["train.test"] = describe_period(job.test.when, job.test.batches);
  agreement["train.debug"] = describe_period(train.debug.value_or(period{}), 1);
  agreement["train.max_staleness"] = train.max_staleness ? "bounded" : "unbounded";
  agreement["train.sync_every"] = std::to_string(train.sync_every);
  agreement["train.sync_scale"] =
      train.sync_scale ? fmt::to_string(*train.sync_scale) : "the default";
  return agreement;
}

/// Address space only: pages are taken as buffers are made.
std::size_t shared_bytes_for(const prepared_job& job) {
  const cluster_spec& cluster = job.spec.cluster;
  if (cluster.transport == transport_kind::tcp || cluster.nodes.size() == 1)
    return 0;
  std::size_t model_bytes = 0;
  for (const bucket& part : job.layout.buckets)
    model_bytes += part.count * sizeof(float);
  constexpr std::size_t slack = std::size_t{16} << 20U;
  const std::size_t workers_here = cluster.all_workers() / cluster.nodes.size() + 1;
  // How many keys a batch has is known only once it is read.
  const std::size_t row_bytes = job.tables.empty() ? 0 : std::size_t{256} << 20U;
  return slack + row_bytes * workers_here + model_bytes * 8 * (workers_here + 2);
}

std::optional<balance_check> make_balance_check(const std::shared_ptr<const prepared_job>& job) {
  if (!job->checks_balance())
    return std::nullopt;
  const auto name_key = [job](const heavy_key& heavy) {
    const source& keys = job->model->sources[job->layout.lookups.at(heavy.lookup).source];
    return heavy.field < keys.field_names.size()
               ? fmt::format("column \"{}\"", excerpt(keys.field_names[heavy.field]))
               : keys.name;
  };
  const cluster_spec& cluster = job->spec.cluster;
  return balance_check(job->spec.train.balance, cluster.servers,
                       cluster.workers * job->layout.lookups.size(), name_key);
}

server_reach reach_of(const prepared_job& job) {
  if (job.spec.cluster.worker_groups > 1 || !job.layout.partitioning.empty())
    return server_reach::all_and_each_other;
  return job.tables.empty() && job.spec.cluster.exchange == exchange_kind::allreduce
             ? server_reach::own_segment
             : server_reach::all;
}

std::shared_ptr<actor_logic> make_barrier(const training_setup& setup) {
  const train_spec& train = setup.job->spec.train;
  barrier_settings settings{.cluster = setup.cluster(),
                            .start = setup.start,
                            .checkpoint = train.checkpoint,
                            .report = train.report,
                            .max_staleness = train.max_staleness,
                            .balance = make_balance_check(setup.job),
                            .needs_gradient_norm = [job = setup.job](std::uint64_t step) {
                              return job->needs_gradient_norm(step);
                            }};
  for (std::uint32_t group = 0; group < setup.cluster().worker_groups; ++group)
    settings.groups.push_back(setup.timetable_of(group));
  if (train.early_stopping) {
    settings.patience = train.early_stopping->patience;
    settings.score = [job = setup.job](const evaluation& result) {
      return job->score_of(result.metrics_by(*job->model->loss));
    };
  }
  return std::make_shared<barrier>(setup.generation, std::move(settings));
}

std::vector<new_actor> make_actors(const training_setup& setup, executors& threads) {
  std::vector<new_actor> cast;
  if (setup.here == tracker_node)
    cast.push_back({the_barrier, make_barrier(setup)});
  std::size_t compute_thread = 0;
  for (const neighbours& seat : setup.ranks) {
    cast.push_back(
        {worker_at{seat.rank},
         std::make_shared<worker>(setup, seat.rank, threads.compute_thread(compute_thread++))});
    cast.push_back({collective_at{seat.rank},
                    std::make_shared<collective>(setup.generation, seat, setup.patience())});
  }
  // One group's updates must not queue behind another's pass. A lone group waits for both anyway.
  if (setup.cluster().worker_groups == 1)
    compute_thread = 0;
  if (!setup.ranks.empty())
    cast.push_back({stub_at{setup.here},
                    setup.job->spec.cluster.exchange == exchange_kind::allreduce
                        ? make_ring_stub(setup, threads.compute_thread(compute_thread))
                        : make_server_stub(setup, threads.compute_thread(compute_thread))});
  for (std::uint32_t number = 0; number < setup.actors.servers.size(); ++number) {
    if (setup.actors.servers[number] == setup.here)
      cast.push_back(
          {server_at{number},
           std::make_shared<server>(setup, number, threads.compute_thread(compute_thread++),
                                    threads.storage())});
  }
  return cast;
}

void start_monitor(const node_setup& setup, node& home, executor& storage) {
  monitor_settings settings{setup.cache, setup.telemetry_url, [out = setup.out] {
                              return read_run_label(out).value_or(run_label{}).id;
                            }};
  const std::filesystem::path& trace = setup.job->spec.telemetry.trace;
  home.trace()->turn(!trace.empty());
  if (!trace.empty() && setup.index == tracker_node)
    settings.trace = std::make_shared<trace_file>(trace, setup.cache->view().node_names);
  home.spawn(monitor_at{setup.index},
             std::make_shared<monitor>(std::move(settings), home, storage));
}

void require_apart(std::string_view key, const std::filesystem::path& input,
                   const std::filesystem::path& out) {
  std::error_code ignored;
  if (std::filesystem::equivalent(run_holding(input), out, ignored))
    throw bad_input("{}: the run's own --out would replace {}; give it another --out", key,
                    input.string());
}

void keep_earlier_arithmetic(cluster_spec& cluster, const std::filesystem::path& out) {
  const auto newest = read_run_label(out) ? newest_manifest(out) : std::nullopt;
  if (!newest)
    return;
  if (newest->arithmetic.empty()) {
    log_info(
        "this run of format 1 does not record its workers and threads; its bits stay the same "
        "only if they are still {} and {}",
        cluster.workers, cluster.threads_per_worker);
  }
  const job_identity by_default = arithmetic_settings(cluster);
  keep_arithmetic(cluster, newest->arithmetic);
  for (const auto& [key, value] : arithmetic_settings(cluster)) {
    if (value != by_default.at(key))
      log_info("{} stays {}, as in the run so far; set it to change that", key, value);
  }
}

}  // namespace

node_setup prepare_nodes(job description, const std::filesystem::path& out, bool fresh) {
  // Not normalised, since `link/..` need not be the folder that holds the link.
  node_setup setup{.out = std::filesystem::absolute(out)};
  if (!description.cluster.tls.empty())
    setup.tls.emplace(description.cluster.tls);
  require_apart("train.continue_from", description.train.continue_from, setup.out);
  for (const std::filesystem::path& file : description.train.init_from)
    require_apart("train.init_from", file, setup.out);
  if (!fresh) {
    undo_half_replacement(setup.out);
    keep_earlier_arithmetic(description.cluster, setup.out);
  }
  require_kernel_threads(description.cluster.threads_per_worker);
  setup.job = std::make_shared<prepared_job>(std::move(description), fresh ? "" : setup.out);
  for (const std::string& note : setup.job->data.notes)
    log_info("{}", note);
  if (!fresh)
    require_same_job(setup.out, setup.job->identity);
  return setup;
}

link_settings training_links(const node_setup& setup, const std::shared_ptr<node>& home,
                             std::uint64_t incarnation) {
  return {.cluster = setup.job->spec.cluster,
          .here = setup.index,
          .job = agreement_of(*setup.job),
          .incarnation = incarnation,
          .read_folder_id = [folder = std::make_shared<folder_membership>(
                                 setup.out)] { return folder->read_id(); },
          .tls = setup.tls,
          .deliver = deliver_to(home),
          .secret = secret_of_job(setup.out, setup.job->spec.cluster, setup.index)};
}

void start_training(const node_setup& setup, node& home, executors& threads, end_handler on_end) {
  home.time_actors(setup.cache != nullptr);
  if (setup.cache)
    start_monitor(setup, home, threads.storage());
  if (setup.index == tracker_node)
    home.spawn(the_tracker, std::make_shared<job_tracker>(
                                home.cluster(),
                                std::make_shared<run_recorder>(setup.job, setup.out, setup.cache),
                                threads.storage(), reach_of(*setup.job), setup.cache != nullptr));
  trainer_settings settings{
      .info = {setup.advertised, static_cast<std::uint32_t>(::getpid()), build_name(),
               instruction_set(home.cluster().compute_precision), setup.telemetry_url},
      .tracker = setup.tracker,
      .shared_bytes = shared_bytes_for(*setup.job),
      .cast =
          [setup, &threads](const generation_setup& scene) {
            return make_actors({scene, setup.job, setup.out}, threads);
          },
      .job_is_finished = [setup] { return setup.job->finished_in(setup.out).has_value(); },
      .newest_checkpoint = [out = setup.out] { return newest_checkpoint_step(out); },
      .on_end = std::move(on_end)};
  home.spawn(trainer_at{setup.index},
             std::make_shared<trainer>(std::move(settings), home, threads.storage()));
}

void request_stop(node& home, bool whole_job) {
  const actor_address own_trainer = trainer_at{home.index()};
  home.deliver_here({0, own_trainer, own_trainer, message::stop{whole_job}});
}

}  // namespace troupe::internal
