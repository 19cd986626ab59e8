#pragma once

#include <caf/actor.hpp>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "actors/runtime/node.hpp"
#include "library/job/node_setup.hpp"
#include "library/job/public_answers.hpp"

namespace troupe::internal {

class job_client;

/// The Tracker, Trainers, Workers, Stubs, Servers and Barrier that one process has of a job. Each
/// is spawned once, by the program or else when a node first needs it. Any thread may use this.
class job_actors final : public lasting_actors, public std::enable_shared_from_this<job_actors> {
 public:
  /// `hosted` is ascending. If the program spawns, it must also call `start`.
  job_actors(caf::actor_system& system, node_setup setup, std::vector<node_index> hosted,
             bool program_spawns = false);

  /// Those that the hosted nodes get while no node is lost, each with its node.
  const std::map<actor_address, node_index>& dealt() const { return dealt_; }

  /// Refuses an actor that is not dealt to this process, or is already spawned.
  caf::actor spawn(actor_address address);

  /// Calls `start_nodes`, unless it has succeeded before, or an actor is yet to be spawned.
  void start(const std::function<void()>& start_nodes);

  /// The node has its Trainer.
  void note_running(node& home);

  void placed(const placement& actors) override;
  caf::actor actor_for(actor_address address) override;

  /// Null if this process has no such actor.
  caf::actor find(actor_address address) const;

  /// Asks for a checkpoint, after which the whole job stops, or only the hosted nodes leave it.
  void stop(bool whole_job);

  /// The actors that were told to exit, and so have made the nodes leave.
  std::vector<message::exit_order> exits() const;

  /// The job is over, and no thread works for its logics any more.
  void close(const job_end& end);

  /// Takes down the handles to other processes, which blocks, and has every actor exit, with the
  /// job's error if it failed. The nodes must have stopped.
  void end();

  /// Blocks until they have. No actor may call it.
  void wait_until_ended();

  // For the actors themselves.

  const prepared_job& prepared() const { return *setup_.job; }

  /// Of a hosted node.
  const std::string& node_name(node_index index) const {
    return is_joiner(index) ? setup_.name : prepared().spec.cluster.nodes[index].name;
  }

  /// Fills in what the view holds of the whole job.
  void update(actor_view& view) const;
  void require_started() const;

  /// The actor itself if it is in this process, and otherwise a proxy.
  caf::actor handle_at(const actor_location& location);

  /// Whether the actor may exit now. If not, the nodes begin to leave, and it may once they have.
  bool release(actor_address address, const caf::error& reason);

  /// It has exited.
  void forget(actor_address address, const caf::abstract_actor* actor);

 private:
  bool hosts(node_index index) const;
  bool is_placed_here(actor_address address) const;
  caf::actor add(actor_address address, bool is_the_programs);
  std::string list_dealt(bool only_missing) const;
  void refresh_all();

  caf::actor_system& system_;
  const node_setup setup_;
  const std::vector<node_index> hosted_;
  const std::map<actor_address, node_index> dealt_;

  mutable std::mutex mutex_;
  std::condition_variable all_ended_;
  std::map<actor_address, caf::actor> actors_;
  std::size_t alive_ = 0;
  bool started_;
  std::optional<placement> placement_;
  std::optional<job_end> end_;
  std::weak_ptr<node> first_node_;
  /// Whether a stop that came before that node ran is for the whole job.
  std::optional<bool> early_stop_;
  std::vector<message::exit_order> exits_;
  /// Made for the first handle to an actor of another process.
  std::shared_ptr<job_client> client_;
};

}  // namespace troupe::internal
