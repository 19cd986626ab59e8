#pragma once

#include "actors/barrier/barrier_settings.hpp"
#include "actors/barrier/quorum.hpp"
#include "learning/net/metrics/ranking.hpp"

namespace troupe::internal {

/// Adds up the rounds of validation and test over all Workers, and judges each validation for
/// early stopping.
class evaluator {
 public:
  struct verdict {
    evaluations results;
    /// The model of this step is the best so far, and must be saved.
    bool is_best = false;
    /// Training ends here.
    bool stops = false;
  };

  explicit evaluator(const barrier_settings& settings)
      : settings_(settings), best_(settings.start.best) {}

  void add(phase set, const full_round& round);

  /// Of the rounds since the last `conclude`.
  evaluations results() const { return {validation_.result(), test_.result()}; }

  /// Ends the periodic evaluation that `rounds` has at `step`.
  verdict conclude(const timetable& rounds, std::uint64_t step);

  const best_so_far& best() const { return best_; }

 private:
  struct set_totals {
    loss_totals totals;
    row_ranking ranking;

    evaluation result() const { return {totals, ranking.metrics()}; }
  };

  const barrier_settings& settings_;
  set_totals validation_;
  set_totals test_;
  best_so_far best_;
};

}  // namespace troupe::internal
