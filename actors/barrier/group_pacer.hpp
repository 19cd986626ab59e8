#pragma once

#include <optional>
#include <set>
#include <vector>

#include "actors/barrier/checkpoint_planner.hpp"
#include "actors/barrier/worker_groups.hpp"

namespace troupe::internal {

/// Keeps several worker groups together. It holds the others back while the first warms up, keeps
/// each within `train.max_staleness` of the slowest, and has the server groups flush their syncs
/// after the warm-up and before a checkpoint.
class group_pacer {
 public:
  group_pacer(actor_self self, const barrier_settings& settings, worker_groups& groups,
              checkpoint_planner& checkpoints);

  /// A step is done, which may make a checkpoint due.
  void after_step();

  /// Begins a flush if one is due, and tells each group how far it may go.
  void pace(bool winding_down);

  /// Returns whether that was the last Server to answer.
  bool note_flushed(std::uint32_t server);

  bool is_flushing() const { return flush_rounds_left_ > 0; }

  /// By how many steps the fastest group that is training leads the slowest.
  std::uint64_t staleness() const;

  std::optional<awaited> waiting_for() const;

 private:
  std::uint64_t step_limit_of(const group_rounds& group) const;
  void begin_flush();
  void continue_flush();

  actor_self self_;
  const barrier_settings& settings_;
  worker_groups& groups_;
  checkpoint_planner& checkpoints_;
  bool warming_up_;
  bool checkpoint_is_due_ = false;
  /// The first round of a flush brings every change to the masters, and the second to all.
  int flush_rounds_left_ = 0;
  std::set<std::uint32_t> unflushed_servers_;
  /// What the flush is for, unless it ends the warm-up.
  std::optional<message::checkpoint_reached> flushing_for_;
  /// While a commit is overdue: the step that each group may not begin.
  std::vector<std::uint64_t> held_at_;
};

}  // namespace troupe::internal
