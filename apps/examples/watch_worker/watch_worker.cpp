// Monitors and queries a Worker of another program, and hears of its death:
//
//   own_actors job.json runs/mine &     # or troupe run job.json --out runs/mine
//   watch_worker runs/mine 0
//   kill -9 %1                          # watch_worker says which node was lost

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/io/middleman.hpp>
#include <iostream>
#include <troupe/actors.hpp>

namespace {

using namespace std::chrono_literals;

void report(const caf::error& cause) {
  std::cerr << troupe::error_of(cause).what() << '\n';
}

/// Nothing here depends on which process the Worker is in.
caf::behavior watcher(caf::event_based_actor* self, const troupe::worker_actor& worker) {
  self->monitor(worker);
  self->set_down_handler([self](const caf::down_msg& down) {
    std::cout << (down.reason ? troupe::error_of(down.reason).what() : "the worker has ended")
              << '\n';
    self->quit();
  });
  self->send(self, caf::tick_atom_v);
  return {[self, worker](caf::tick_atom) {
    self->delayed_send(self, 1s, caf::tick_atom_v);
    self->request(worker, 1min, troupe::get_progress{})
        .then(
            [](const troupe::worker_progress& progress) {
              if (progress.loss)
                std::cout << "step " << progress.steps << ": loss " << *progress.loss << '\n';
            },
            [](const caf::error& cause) { report(cause); });
  }};
}

void find_and_watch(caf::event_based_actor* self, const troupe::tracker_actor& tracker,
                    std::uint32_t rank) {
  self->request(tracker, 1min, troupe::find_worker{rank})
      .then([self](const troupe::worker_actor& worker) { self->spawn(watcher, worker); },
            [](const caf::error& cause) { report(cause); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: watch_worker OUT_FOLDER RANK\n";
    return 2;
  }
  std::cout << std::unitbuf;
  caf::actor_system_config config;
  config.load<caf::io::middleman>();
  caf::actor_system system(config);
  try {
    const troupe::joined_job job(system, argv[1]);
    system.spawn(find_and_watch, job.tracker(), static_cast<std::uint32_t>(std::atoi(argv[2])));
    system.await_all_actors_done();
  } catch (const troupe::error& cause) {
    std::cerr << cause.what() << '\n';
    return static_cast<int>(cause.kind());
  }
}
