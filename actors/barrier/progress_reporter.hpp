#pragma once

#include <optional>

#include "actors/barrier/worker_groups.hpp"
#include "learning/net/metrics/ranking.hpp"

namespace troupe::internal {

/// Adds up the training steps' losses, and sends them to the Tracker as `train.report` asks. Every
/// row is in exactly one report. It also passes on the figures of `train.debug`.
class progress_reporter {
 public:
  progress_reporter(actor_self self, const barrier_settings& settings, const worker_groups& groups)
      : self_(self), settings_(settings), groups_(groups) {}

  /// Takes a step that has just been counted as done.
  void add_step(const open_round& round);

  /// Reports now, if any rows are unreported.
  void report_rest();

  /// Adds this generation's steps and samples.
  void add_figures(figure_list& figures) const;

 private:
  bool is_due() const;
  void report();

  actor_self self_;
  const barrier_settings& settings_;
  const worker_groups& groups_;
  loss_totals unreported_;
  training_ranking unreported_ranking_;
  std::uint64_t samples_ = 0;
  std::uint64_t reported_step_ = 0;
  /// As `worker_groups::elapsed` gave it.
  std::optional<duration> last_report_;
};

}  // namespace troupe::internal
