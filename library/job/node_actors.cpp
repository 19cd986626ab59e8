#include "library/job/node_actors.hpp"

#include <unistd.h>

#include "actors/monitor/monitor.hpp"
#include "actors/tracker/job_tracker.hpp"
#include "actors/trainer/trainer.hpp"
#include "learning/data/scan/block_release.hpp"
#include "learning/kernels/elementwise.hpp"
#include "library/job/generation_actors.hpp"
#include "library/job/run_recorder.hpp"
#include "library/version.hpp"

namespace troupe::internal {
namespace {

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

server_reach reach_of(const prepared_job& job) {
  if (job.spec.cluster.worker_groups > 1 || !job.layout.partitioning.empty())
    return server_reach::all_and_each_other;
  return job.layout.uses_ring ? server_reach::own_segment : server_reach::all;
}

/// The blocks of data that a generation has read go with the last of its actors on this node.
std::shared_ptr<const prepared_job> for_one_generation(
    const std::shared_ptr<const prepared_job>& job) {
  return {job.get(), [job](const prepared_job* /*same*/) { release_blocks(job->data); }};
}

void start_monitor(const node_setup& setup, node& home, executor& storage) {
  monitor_settings settings{setup.cache, setup.telemetry_url, [out = setup.out] {
                              return read_run_label(out).value_or(run_label{}).id;
                            }};
  settings.count_clients = setup.count_clients;
  settings.store_trouble = setup.store_trouble;
  const std::filesystem::path& trace = setup.job->spec.telemetry.trace;
  home.trace()->set_on(!trace.empty());
  if (!trace.empty() && setup.index == tracker_node)
    settings.trace = std::make_shared<trace_file>(trace, setup.cache->view().node_names);
  home.spawn(monitor_at{setup.index},
             std::make_shared<monitor>(std::move(settings), home, storage));
}

}  // namespace

void start_training(const node_setup& setup, node& home, executors& threads, end_handler on_end) {
  home.time_actors(setup.cache != nullptr);
  if (setup.cache)
    start_monitor(setup, home, threads.storage());
  if (setup.index == tracker_node)
    home.spawn(the_tracker,
               std::make_shared<job_tracker>(
                   home.cluster(),
                   std::make_shared<run_recorder>(setup.job, setup.out, nullptr, setup.cache),
                   threads.storage(), reach_of(*setup.job), setup.cache != nullptr));
  trainer_settings settings{
      .info = {setup.advertised, static_cast<std::uint32_t>(::getpid()), build_name(),
               instruction_set(home.cluster().compute_precision), setup.telemetry_url},
      .tracker = setup.tracker,
      .shared_bytes = shared_bytes_for(*setup.job),
      .make_actors =
          [setup, &threads](const generation_setup& generation) {
            return make_generation_actors(
                {generation, for_one_generation(setup.job), setup.out}, threads,
                setup.cores ? shared_compute_threads(setup.job->spec.cluster, generation.actors,
                                                     setup.index, *setup.cores)
                            : std::nullopt);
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
