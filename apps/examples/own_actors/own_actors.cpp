// Spawns a job's actors in an actor system of its own, and talks to them while they train:
//
//   own_actors job.json runs/mine

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>
#include <iostream>
#include <troupe/actors.hpp>

namespace {

struct company {
  troupe::tracker_actor tracker;
  troupe::barrier_actor barrier;
  std::vector<troupe::trainer_actor> trainers;
  std::vector<troupe::worker_actor> workers;
  std::vector<troupe::stub_actor> stubs;
  std::vector<troupe::server_actor> servers;
  std::vector<troupe::status_actor> all;
};

company spawn_all(troupe::hosted_job& job) {
  company actors;
  for (const auto [role, index] : job.actors()) {
    if (role == troupe::actor_role::tracker)
      actors.all.emplace_back(actors.tracker = job.spawn_tracker());
    else if (role == troupe::actor_role::barrier)
      actors.all.emplace_back(actors.barrier = job.spawn_barrier());
    else if (role == troupe::actor_role::trainer)
      actors.all.emplace_back(actors.trainers.emplace_back(job.spawn_trainer(index)));
    else if (role == troupe::actor_role::worker)
      actors.all.emplace_back(actors.workers.emplace_back(job.spawn_worker(index)));
    else if (role == troupe::actor_role::stub)
      actors.all.emplace_back(actors.stubs.emplace_back(job.spawn_stub(index)));
    else if (role == troupe::actor_role::server)
      actors.all.emplace_back(actors.servers.emplace_back(job.spawn_server(index)));
  }
  return actors;
}

/// Every request is answered, so it needs no timeout.
template <class Reply, class Handle, class Request>
Reply ask(caf::scoped_actor& self, const Handle& actor, Request request) {
  Reply answer;
  self->request(actor, caf::infinite, std::move(request))
      .receive([&](Reply& reply) { answer = std::move(reply); },
               [](const caf::error& cause) { throw troupe::error_of(cause); });
  return answer;
}

void show_training(caf::scoped_actor& self, const company& actors) {
  const auto done = ask<troupe::steps_done>(self, actors.barrier, troupe::await_steps{1});
  std::cout << "barrier: " << done.steps << " steps are done\n";

  const auto cast = ask<troupe::trainer_cast>(self, actors.trainers[0], troupe::get_cast{});
  for (const troupe::actor_name& member : cast.actors)
    std::cout << "trainer 0: runs " << to_string(member) << '\n';

  const auto progress =
      ask<troupe::worker_progress>(self, actors.workers[0], troupe::get_progress{});
  if (progress.loss)
    std::cout << "worker 0: loss " << *progress.loss << " after " << progress.steps << " steps\n";

  const auto held = ask<troupe::stub_versions>(self, actors.stubs[0], troupe::get_versions{});
  for (const auto& [tensor, version] : held.tensors) {
    std::cout << "stub: holds version " << version << " of " << tensor << '\n';
    const auto part =
        ask<troupe::server_values>(self, actors.servers[0], troupe::get_values{tensor});
    for (const troupe::tensor_slice& slice : part.slices)
      std::cout << "server 0: " << tensor << '[' << slice.first << "] is " << slice.values[0]
                << " at version " << slice.version << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: own_actors JOB_FILE OUT_FOLDER\n";
    return 2;
  }
  caf::actor_system_config config;
  config.load<caf::io::middleman>();
  caf::actor_system system(config);
  try {
    troupe::hosted_job job(system, argv[1], argv[2]);
    const company actors = spawn_all(job);
    job.start();

    caf::scoped_actor self(system);
    // A job that an earlier run finished starts no generation.
    const auto tracker = ask<troupe::actor_status>(self, actors.tracker, troupe::get_status{});
    if (tracker.state != troupe::actor_state::ended || tracker.generation > 0)
      show_training(self, actors);

    const auto outcome = ask<troupe::job_outcome>(self, actors.tracker, troupe::await_outcome{});
    for (const troupe::status_actor& actor : actors.all) {
      const auto status = ask<troupe::actor_status>(self, actor, troupe::get_status{});
      std::cout << to_string(status.name) << " on node " << status.node << " handled "
                << status.messages_handled << " messages\n";
    }
    std::cout << (outcome.finished ? "finished " : "stopped after ") << outcome.steps << " steps\n";
  } catch (const troupe::error& cause) {
    std::cerr << cause.what() << '\n';
    return static_cast<int>(cause.kind());
  }
}
