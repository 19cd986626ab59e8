#pragma once

#include <gmock/gmock.h>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>
#include <troupe/actors.hpp>

#include "actors/runtime/node_system.hpp"
#include "learning/storage/run_folder.hpp"
#include "library/job/running_node.hpp"
#include "tests/support/idx_files.hpp"
#include "tests/support/reserved_port.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

inline constexpr const char* endless = "train.steps=1000000000";

/// A program with its own actor system, and a job of two nodes.
class hosted : public testing::Test {
 protected:
  hosted() : system(config.load<caf::io::middleman>()), self(system) {}

  std::unique_ptr<hosted_job> host(const hosting_options& options = {}) {
    return std::make_unique<hosted_job>(system, file, folder / "run", options);
  }

  void spawn_all(hosted_job& job) {
    for (const auto [role, index] : job.actors()) {
      status_actor& handle = all[{role, index}];
      if (role == actor_role::tracker)
        handle = tracker_handle = job.spawn_tracker();
      else if (role == actor_role::barrier)
        handle = barrier_handle = job.spawn_barrier();
      else if (role == actor_role::trainer)
        handle = trainers[index] = job.spawn_trainer(index);
      else if (role == actor_role::worker)
        handle = workers[index] = job.spawn_worker(index);
      else if (role == actor_role::stub)
        handle = stubs[index] = job.spawn_stub(index);
      else
        handle = servers[index] = job.spawn_server(index);
    }
  }

  void spawn_and_start(hosted_job& job) {
    spawn_all(job);
    job.start();
  }

  template <class Reply, class Handle, class Request>
  Reply ask(const Handle& actor, Request request) {
    Reply answer;
    self->request(actor, std::chrono::minutes(1), std::move(request))
        .receive([&](Reply& reply) { answer = std::move(reply); },
                 [](const caf::error& cause) { throw error_of(cause); });
    return answer;
  }

  actor_status status_of(const status_actor& actor) {
    return ask<actor_status>(actor, get_status{});
  }
  job_outcome outcome() { return ask<job_outcome>(tracker_handle, await_outcome{}); }
  std::uint64_t reach(std::uint64_t steps) {
    return ask<steps_done>(barrier_handle, await_steps{steps}).steps;
  }

  /// For an endless job whose nodes, a and b, are hosted apart.
  std::vector<std::string> apart() const {
    return {endless, "cluster.rejoin_timeout=100ms",
            fmt::format(R"(cluster.nodes=[{{"name": "a", "port": {}}}, {{"name": "b"}}])",
                        port.number())};
  }

  /// The model of the same job on one node, set up as `troupe run` does it.
  std::string reference_model(const std::vector<std::string>& settings) {
    job description = load_job(file, {{}, settings});
    description.cluster.nodes.resize(1);
    node_setup setup = prepare_nodes(std::move(description), folder / "reference", false);
    run_lock lock(setup.out.path());
    lock.label(setup.job->identity, false);
    node_system own;
    running_node(own.actors(), own.loop(), setup, listener({"127.0.0.1", 0}, "test")).wait();
    return contents_of(setup.out.path() / run_files::model);
  }

  const reserved_port port;
  const scratch_folder folder;
  const std::filesystem::path file = folder.write(
      "job.json", fmt::format(R"({{"cluster": {{"nodes": 2, "workers": 2, "servers": 2}},
        "data": {{"format": "idx", "train": {}}},
        "model": {{"layers": [{{"type": "flatten"}}, {{"name": "out", "type": "linear", "units": 4}}],
                   "loss": "cross_entropy"}},
        "train": {{"steps": 24, "batch_size": 16,
                   "optimizer": {{"type": "sgd", "lr": 0.1}}}}}})",
                              write_idx_pair(folder.path(), "train", 96, 5, 5, 4, 1).json()));
  caf::actor_system_config config;
  caf::actor_system system;
  caf::scoped_actor self;
  std::map<actor_name, status_actor> all;
  tracker_actor tracker_handle;
  barrier_actor barrier_handle;
  std::map<std::uint32_t, trainer_actor> trainers;
  std::map<std::uint32_t, worker_actor> workers;
  std::map<std::uint32_t, stub_actor> stubs;
  std::map<std::uint32_t, server_actor> servers;
};

}  // namespace troupe::internal
