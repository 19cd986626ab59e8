#pragma once

#include <deque>
#include <functional>
#include <set>

#include "actors/barrier/group_rounds.hpp"
#include "actors/runtime/actor_logic.hpp"
#include "config/job.hpp"
#include "learning/net/metrics/training_auc.hpp"

namespace troupe::internal {

struct barrier_settings {
  cluster_spec cluster;
  starting_point start;
  /// One for each worker group.
  std::vector<timetable> groups;
  period checkpoint;
  period report;
  std::optional<std::uint64_t> max_staleness;
  /// None if the Stubs sample no load.
  std::optional<balance_check> balance;
  /// Whether the step that ends at this count of the job's steps is weighed before it is poured.
  std::function<bool(std::uint64_t)> needs_gradient_norm = [](std::uint64_t) { return false; };
  /// For early stopping: higher is better.
  std::function<double(const evaluation&)> score;
  std::uint64_t patience = 0;
};

/// Hears every round of every worker group. It pours the Servers, releases the Workers, names who
/// is missing, reports progress, judges the sparse load and validations, bounds staleness, and
/// orders checkpoints and halts.
///
/// A lone group's checkpoint is fixed for a future step, and is exact. Several groups never stand
/// at a common step, so theirs holds all that was poured when it was ordered, and perhaps a little
/// more; that way a slow group holds up no other.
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
  std::uint64_t steps_done() const { return steps_done_; }

 private:
  struct set_tally {
    loss_totals totals;
    auc_tally ranking;

    evaluation result() const;
  };

  bool has_groups() const { return groups_.size() > 1; }
  group_rounds& group_of(actor_address worker);

  // barrier.cpp
  void begin();
  void advance(group_rounds& group);
  template <class Order>
  void order_servers(std::uint32_t group, open_round& round, Order order);
  void release(group_rounds& group, const open_round& round);
  void step_done(group_rounds& group, const open_round& round);
  bool report_is_due() const;
  void report_progress();
  void conclude_measuring(group_rounds& group, const open_round& round);
  void end_if_over();
  std::optional<awaited> awaited_by(const group_rounds& group) const;

  // cuts.cpp
  bool wants_checkpoint(std::uint64_t step) const;
  /// Returns whether the lone group's step may be poured.
  bool order_checkpoints(std::uint64_t step);
  void save(std::uint64_t step);
  /// All that belongs to the lone group's checkpoint at that step is done.
  void settle(std::uint64_t step);
  message::cut_reached cut_now() const;
  void check_saving_deadline();

  // pacing.cpp
  void pace_groups();
  void permit(group_rounds& group, std::uint64_t until_step);
  std::uint64_t step_limit_of(const group_rounds& group) const;
  void begin_flush();
  void send_flush();
  std::vector<std::uint64_t> group_steps() const;

  barrier_settings settings_;
  std::vector<group_rounds> groups_;
  std::uint64_t steps_done_;
  bool winding_down_ = false;
  bool ended_ = false;
  set_tally validation_;
  set_tally test_;
  best_so_far best_;

  /// The first step of which it is not yet decided whether it gets a checkpoint.
  std::uint64_t undecided_step_;
  /// Checkpoints that are ordered and not yet committed.
  std::set<std::uint64_t> saving_;
  std::optional<std::uint64_t> last_saved_;
  /// The oldest of them that training has passed, and since when.
  std::optional<std::pair<std::uint64_t, duration>> overdue_;

  // With several groups.
  bool checkpoint_is_due_ = false;
  bool warming_up_;
  /// The first round of a flush brings every change to the masters, and the second to all.
  int flush_rounds_left_ = 0;
  std::set<std::uint32_t> unflushed_servers_;
  /// What the flush is for, unless it ends the warm-up.
  std::optional<message::cut_reached> flushing_for_;

  std::optional<duration> began_;
  duration last_checkpoint_{};
  std::optional<duration> last_report_;
  std::uint64_t reported_step_ = 0;
  loss_totals unreported_;
  training_auc unreported_auc_;
  std::uint64_t samples_ = 0;
  /// By Worker: for how long it was the only one missing.
  std::map<std::uint32_t, duration> late_;
};

}  // namespace troupe::internal
