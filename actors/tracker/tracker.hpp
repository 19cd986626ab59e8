#pragma once

#include <memory>
#include <set>

#include "actors/node/actor_logic.hpp"
#include "actors/node/reminder.hpp"
#include "actors/tracker/checkpoint_tally.hpp"
#include "actors/tracker/dealing.hpp"
#include "actors/tracker/roster.hpp"

namespace troupe::internal {

/// Admits nodes, starts generations, commits checkpoints and ends the job. The first start, a
/// recovery and a node's return all take the same path, from the last checkpoint.
class tracker final : public logic_of<role::tracker> {
 public:
  tracker(cluster_spec cluster, std::shared_ptr<ledger> records, executor& storage,
          server_reach reach);

  void start() override;
  void tick() override;
  bool recover_from(const error& cause) override;
  std::optional<awaited> waiting_for() const override;

  void on(actor_address from, message::join request) override;
  void on(actor_address from, message::phase_done done) override;
  void on(actor_address from, message::stop request) override;
  void on(actor_address from, message::fault fault) override;
  void on(actor_address from, message::link_closed event) override;
  void on(actor_address from, message::peer_lost event) override;
  void on(actor_address from, message::progress news) override;
  void on(actor_address from, message::shard_saved saved) override;
  void on(actor_address from, message::cut_reached cut) override;
  void on(actor_address from, message::run_ended end) override;

 private:
  enum class state {
    claiming,    ///< The ledger is fencing the last generation and checking the checkpoint.
    admitting,   ///< Waiting for nodes.
    starting,    ///< In one of the start phases.
    running,     ///< Until the Barrier says that the run has ended.
    concluding,  ///< The ledger is writing the results.
    closing,     ///< Waiting for the other nodes to go.
    closed,
  };

  bool generation_is_live() const { return state_ == state::starting || state_ == state::running; }
  bool is_ending() const { return state_ >= state::concluding; }
  std::vector<node_index> awaited_nodes() const;

  void enter(state next);
  void next_generation(bool planned);
  void start_if_ready();
  void place();
  void change_cast();
  void dismiss_leavers();
  void recover(const std::string& cause);
  void commit_if_whole();
  void list_nodes();
  void conclude(ending how, const std::string& cause = {}, const evaluations& results = {});
  void close(message::shut_down farewell);
  void say_farewell(node_index node);
  void finish_closing();

  const cluster_spec cluster_;
  const std::shared_ptr<ledger> ledger_;
  executor& storage_;
  const server_reach reach_;
  roster roster_;

  state state_ = state::claiming;
  duration entered_{};
  reminder reminder_;
  starting_point start_;
  /// The nodes of the live generation, and those that have yet to do its current phase, or to go.
  std::set<node_index> cast_;
  std::set<node_index> unready_;
  start_phase phase_ = start_phase::place;
  checkpoint_tally tally_;
  std::uint32_t failures_ = 0;
  bool stop_requested_ = false;
  message::shut_down farewell_;
};

}  // namespace troupe::internal
