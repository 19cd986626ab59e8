#pragma once

#include "actors/barrier/balance_judge.hpp"
#include "actors/barrier/checkpoint_planner.hpp"
#include "actors/barrier/evaluator.hpp"
#include "actors/barrier/group_pacer.hpp"
#include "actors/barrier/progress_reporter.hpp"
#include "actors/barrier/worker_groups.hpp"
#include "actors/runtime/actor_logic.hpp"

namespace troupe::internal {

/// Waits until every Worker of a group has finished a round, tells the Servers to apply the step,
/// and then releases the Workers. Since it hears of every round, it also decides when the job
/// reports, takes a checkpoint and stops.
///
/// This class passes each message to the member whose job it is, and tells the other members of
/// each round that ends.
class barrier final : public logic_of<role::barrier> {
 public:
  barrier(std::uint64_t generation, barrier_settings settings);

  void on(actor_address from, message::run) override;
  void on(actor_address from, message::arrive arrival) override;
  void on(actor_address from, message::complete completion) override;
  void on(actor_address from, message::gradient_squares answer) override;
  void on(actor_address from, message::poured answer) override;
  void on(actor_address from, message::flushed) override;
  void on(actor_address from, message::wind_down) override;
  void on(actor_address from, message::committed commit) override;
  void on(actor_address from, message::load_sample sample) override;

  void tick() override;
  std::optional<awaited> waiting_for() const override;
  void show(actor_report& report) override;

  /// How many steps every Server has applied, over all groups.
  std::uint64_t steps_done() const { return groups_.steps_done(); }

 private:
  void begin();

  /// Opens the group's rounds that are full, and ends those that the Servers have answered.
  void advance(group_rounds& group);

  /// Ends a round of validation or test once another thread has added its rows to their groups.
  void rank_groups(group_rounds& group, open_round taken);

  void end_round(group_rounds& group, const open_round& round);
  void end_evaluation(group_rounds& group, const open_round& round);
  void end_run_if_over();

  const barrier_settings settings_;
  worker_groups groups_;
  evaluator evaluator_;
  progress_reporter progress_;
  checkpoint_planner checkpoints_;
  group_pacer pacer_;
  balance_judge balance_;
  /// The group whose rounds wait for `rank_groups`, if any.
  const group_rounds* being_ranked_ = nullptr;
  bool winding_down_ = false;
  bool ended_ = false;
};

}  // namespace troupe::internal
