// The public `hosted_job`: the `local_nodes` of a program that spawns their actors itself.

#include <troupe/actors.hpp>

#include "library/job/caf_messages.hpp"
#include "library/job/job_actors.hpp"
#include "library/job/local_nodes.hpp"

namespace troupe {

class hosted_job::state : public internal::local_nodes {
 public:
  using local_nodes::local_nodes;

  template <class Handle>
  Handle spawn(internal::actor_address address) {
    return caf::actor_cast<Handle>(actors().spawn(address));
  }
};

hosted_job::hosted_job(caf::actor_system& system, const std::filesystem::path& job_file,
                       const std::filesystem::path& out, const hosting_options& options)
    : state_(std::make_unique<state>(internal::require_io(system),
                                     internal::load_job(job_file, {{}, options.settings}), out,
                                     internal::local_settings{.node = options.node,
                                                              .node_option = "hosting_options.node",
                                                              .program_spawns = true})) {}

hosted_job::~hosted_job() = default;

std::vector<actor_name> hosted_job::actors() const {
  std::vector<actor_name> names;
  for (const auto& entry : state_->actors().dealt())
    names.push_back(internal::public_name(entry.first));
  return names;
}

tracker_actor hosted_job::spawn_tracker() {
  return state_->spawn<tracker_actor>(internal::the_tracker);
}

trainer_actor hosted_job::spawn_trainer(std::uint32_t node) {
  return state_->spawn<trainer_actor>(internal::trainer_at{node});
}

worker_actor hosted_job::spawn_worker(std::uint32_t rank) {
  return state_->spawn<worker_actor>(internal::worker_at{rank});
}

stub_actor hosted_job::spawn_stub(std::uint32_t node) {
  return state_->spawn<stub_actor>(internal::stub_at{node});
}

server_actor hosted_job::spawn_server(std::uint32_t number) {
  return state_->spawn<server_actor>(internal::server_at{number});
}

barrier_actor hosted_job::spawn_barrier() {
  return state_->spawn<barrier_actor>(internal::the_barrier);
}

void hosted_job::start() {
  state_->actors().start([this] { state_->start(); });
}

telemetry_snapshot hosted_job::telemetry() const {
  return state_->telemetry();
}

}  // namespace troupe
