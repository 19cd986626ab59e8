#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "actors/barrier/evaluator.hpp"
#include "actors/barrier/worker_groups.hpp"

namespace troupe::internal {

/// Decides which steps get a checkpoint, orders the Servers to save them, and tells the Tracker
/// when one may be committed.
///
/// A lone group's checkpoint is fixed for a future step, and is exact. Several groups never stand
/// at a common step, so theirs holds all that was poured when it was begun, and perhaps a little
/// more; that way a slow group holds up no other.
class checkpoint_planner {
 public:
  checkpoint_planner(actor_self self, const barrier_settings& settings, const worker_groups& groups,
                     const evaluator& evaluation_so_far);

  /// Whether `train.checkpoint`, or a recent failure, calls for one at that step.
  bool is_due(std::uint64_t step) const;

  /// For a lone group that is about to pour `step`: orders those that are due up to the first step
  /// that no Worker can have begun. Returns false if the step must wait for an earlier commit.
  bool order_ahead_of(std::uint64_t step);

  /// Whether training must wait for a commit, since a failure would otherwise undo too much. Only
  /// checkpoints that are due by the clock promise that.
  bool is_behind() const;

  /// Orders one, unless it is ordered already.
  void save(std::uint64_t step);

  /// The lone group has done `step` steps, and the evaluation that follows them. Its last step is
  /// always saved.
  void reach(std::uint64_t step);

  /// Forgets those ordered for later steps, which training will not reach.
  void cancel_after(std::uint64_t step);

  /// For several groups: notes where they stand now. Once the Servers are flushed, the result goes
  /// to `save_flushed`.
  message::checkpoint_reached begin_now();
  void save_flushed(const message::checkpoint_reached& position);

  void note_committed(std::uint64_t step);

  /// Whether any is ordered and not yet committed.
  bool is_saving() const { return !saving_.empty(); }

  /// Whether the newest that training has reached is of that step.
  bool has_saved(std::uint64_t step) const { return last_saved_ == step; }

  /// Fails if one that training has reached stays uncommitted for `cluster.step_timeout`.
  void check_deadline();

  std::optional<awaited> waiting_for() const;

 private:
  message::checkpoint_reached position_now() const;

  /// The most training that a failure should undo.
  duration allowed_loss() const;

  actor_self self_;
  const barrier_settings& settings_;
  const worker_groups& groups_;
  const evaluator& evaluator_;
  /// The first step of which it is not yet decided whether it gets a checkpoint.
  std::uint64_t undecided_step_;
  std::set<std::uint64_t> saving_;
  std::optional<std::uint64_t> last_saved_;
  /// The oldest of `saving_` that training has reached, and since when.
  std::optional<std::pair<std::uint64_t, duration>> overdue_;
  /// As `worker_groups::elapsed` gave it.
  duration last_ordered_{};
  /// Likewise: when training reached each of `saving_`, and the newest that is committed.
  std::map<std::uint64_t, duration> reached_at_;
  duration saved_until_{};
  /// From then to the commit, of the last checkpoint and the one before.
  std::array<duration, 2> write_times_{};
};

}  // namespace troupe::internal
