#pragma once

// A training job's actors in a program's own CAF actor system, and handles to those of other
// processes. Link `troupe::actors`.
//
// Later releases may add requests to an interface, members to a struct, and values to an enum.

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/error.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <troupe/error.hpp>
#include <troupe/telemetry.hpp>
#include <vector>

namespace troupe {

/// A Collective has no handle: one comes with each Worker.
enum class actor_role { tracker, trainer, worker, stub, server, barrier, collective };

struct actor_name {
  actor_role role = actor_role::tracker;
  /// A Worker's or Collective's rank, a Server's number, or the place in `cluster.nodes` of a
  /// Trainer's or Stub's node. 0 for the Tracker and the Barrier.
  std::uint32_t index = 0;

  auto operator<=>(const actor_name&) const = default;
};

/// Such as `tracker` or `worker 2`.
std::string to_string(const actor_name& name);

enum class actor_state {
  unstarted,  ///< `hosted_job::start` has not been called.
  unplaced,   ///< No generation is running, or it has put the actor in another process.
  running,
  ended,  ///< The job is over in its process.
};

/// To any actor. It is answered at once, in every state.
struct get_status {};

struct actor_status {
  actor_name name;
  actor_state state = actor_state::unstarted;
  /// The node of its process that it runs on, last ran on, or will first be dealt to.
  std::string node;
  /// 0 before the first.
  std::uint64_t generation = 0;
  /// From other roles. Each generation starts it anew, except for the Tracker and Trainers.
  std::uint64_t messages_handled = 0;
  /// Empty while it is busy or idle.
  std::vector<actor_name> waiting_for;
};

/// To the Tracker or a Trainer. Answered once the job is over in this process, and its folder is
/// free. If it failed, the answer is an error.
struct await_outcome {};

/// To the Tracker: checkpoint, and stop on all nodes. Answered as `await_outcome` is.
struct stop_job {};

struct job_outcome {
  /// Otherwise it was stopped, and goes on when it is run again.
  bool finished = false;
  /// How many steps are saved. 0 if the job goes on without this process.
  std::uint64_t steps = 0;
};

/// To a Trainer: the actors that it spawned for its newest generation.
struct get_cast {};

struct trainer_cast {
  std::uint64_t generation = 0;
  std::vector<actor_name> actors;
};

/// To a Worker.
struct get_progress {};

struct worker_progress {
  /// How many of the job's steps it has computed.
  std::uint64_t steps = 0;
  /// The mean over its own rows in the last of them. None if it had no rows with weight, or has
  /// computed no step in this generation.
  std::optional<double> loss;
};

/// To a Stub.
struct get_versions {};

struct stub_versions {
  /// The newest version that it holds of each dense tensor. Version v is the value after v steps.
  std::map<std::string, std::uint64_t> tensors;
};

/// To a Server: its part of a dense tensor, as it is between two updates.
struct get_values {
  /// As in the model file, such as `fc1.weight`.
  std::string tensor;
};

struct tensor_slice {
  std::uint64_t version = 0;
  /// Where `values` begins among the tensor's elements, in the model file's order.
  std::size_t first = 0;
  std::vector<float> values;
};

struct server_values {
  /// Of the whole tensor.
  std::vector<std::size_t> shape;
  /// In order. Empty if other Servers own all of the tensor.
  std::vector<tensor_slice> slices;
};

/// To the Barrier. Answered once every Server has applied that many steps.
struct await_steps {
  std::uint64_t steps = 0;
};

struct steps_done {
  /// At least as many as were asked for.
  std::uint64_t steps = 0;
};

/// To the Tracker: a handle to that actor, in whichever process it runs now. They are answered
/// while a generation runs, and so wait for a start or a recovery.
struct find_trainer {
  std::uint32_t node = 0;
};

struct find_worker {
  std::uint32_t rank = 0;
};

struct find_stub {
  std::uint32_t node = 0;
};

struct find_server {
  std::uint32_t number = 0;
};

struct find_barrier {};

using status_actor = caf::typed_actor<caf::replies_to<get_status>::with<actor_status>>;

/// Each converts to a `status_actor`.
using trainer_actor = status_actor::extend<caf::replies_to<await_outcome>::with<job_outcome>,
                                           caf::replies_to<get_cast>::with<trainer_cast>>;
using worker_actor = status_actor::extend<caf::replies_to<get_progress>::with<worker_progress>>;
using stub_actor = status_actor::extend<caf::replies_to<get_versions>::with<stub_versions>>;
using server_actor = status_actor::extend<caf::replies_to<get_values>::with<server_values>>;
using barrier_actor = status_actor::extend<caf::replies_to<await_steps>::with<steps_done>>;
using tracker_actor = status_actor::extend<
    caf::replies_to<await_outcome>::with<job_outcome>, caf::replies_to<stop_job>::with<job_outcome>,
    caf::replies_to<find_trainer>::with<trainer_actor>,
    caf::replies_to<find_worker>::with<worker_actor>, caf::replies_to<find_stub>::with<stub_actor>,
    caf::replies_to<find_server>::with<server_actor>,
    caf::replies_to<find_barrier>::with<barrier_actor>>;

/// The kind and text of the error that a request got, or of a `down_msg`'s reason.
error error_of(const caf::error& cause);

struct hosting_options {
  /// The one node to host, as for `troupe run --node`. If empty, all of them.
  std::string node = {};
  /// Each is `dotted.key=VALUE`, as for `--set`.
  std::vector<std::string> settings = {};
};

/// A job's nodes in a program's actor system. Spawn each of `actors()`, and then call `start`.
///
/// What is spawned does that role's work in every generation, and answers until this object is
/// destroyed. Any thread may call the members, which throw `troupe::error`. Constructing, starting
/// and destroying block, so keep those out of the handlers of scheduled actors.
class hosted_job {
 public:
  /// Checks the job and scans its data, but writes nothing. `system` must have CAF's I/O module,
  /// and outlive this object.
  hosted_job(caf::actor_system& system, const std::filesystem::path& job_file,
             const std::filesystem::path& out, const hosting_options& options = {});

  hosted_job(const hosted_job&) = delete;
  hosted_job& operator=(const hosted_job&) = delete;

  /// Ends every actor. A job that is still running is left as if it had been killed.
  ~hosted_job();

  /// The actors that the job deals to the hosted nodes.
  std::vector<actor_name> actors() const;

  /// Each refuses an actor that is not among `actors()`, or is already spawned. An actor that is
  /// told to exit while the job runs first stops the hosted nodes at a checkpoint.
  tracker_actor spawn_tracker();
  trainer_actor spawn_trainer(std::uint32_t node);
  worker_actor spawn_worker(std::uint32_t rank);
  stub_actor spawn_stub(std::uint32_t node);
  server_actor spawn_server(std::uint32_t number);
  barrier_actor spawn_barrier();

  /// Begins or resumes the job, and returns. If any of `actors()` is not spawned, it throws an
  /// error that names them, and may be called again.
  void start();

  /// What the first hosted node knows, which is the whole job if that is the Tracker's. It does not
  /// block, and also answers before the start and after the end. Needs `telemetry.enabled`.
  telemetry_snapshot telemetry() const;

 private:
  class state;

  std::unique_ptr<state> state_;
};

struct joining_options {
  /// The folder that `troupe certs` made, if the job has `cluster.tls`. By default `TROUPE_TLS`.
  std::filesystem::path tls = {};
  /// How long to wait for a job that is not running yet, or whose Tracker is moving.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

/// A job that other processes run, for this one to ask and monitor. The job does not depend on this
/// process, which may leave, freeze or die at any time.
///
/// A handle goes down when its node is lost or has ended, and stays down. An exit that is sent to
/// one, also by a linked actor that fails, makes its node leave at a checkpoint. Constructing and
/// destroying block, so keep those out of the handlers of scheduled actors.
class joined_job {
 public:
  /// Links with the Tracker of the job whose `--out` that is, or throws `troupe::error`. `system`
  /// must have CAF's I/O module, and outlive this object.
  joined_job(caf::actor_system& system, const std::filesystem::path& out,
             const joining_options& options = {});

  joined_job(const joined_job&) = delete;
  joined_job& operator=(const joined_job&) = delete;

  /// Hangs up. The handles that came through it go down, and the job goes on.
  ~joined_job();

  /// It finds the others. Once it is down, make a new `joined_job`.
  tracker_actor tracker() const;

 private:
  class state;

  std::unique_ptr<state> state_;
};

}  // namespace troupe

// These need no registration. They cross Troupe's links by its own encoder, and never meet CAF's
// serialiser, which corrupts floats.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::get_status)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::actor_status)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::await_outcome)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::stop_job)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::job_outcome)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::get_cast)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::trainer_cast)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::get_progress)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::worker_progress)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::get_versions)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::stub_versions)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::get_values)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::server_values)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::await_steps)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::steps_done)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::find_trainer)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::find_worker)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::find_stub)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::find_server)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::find_barrier)
