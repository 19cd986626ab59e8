#pragma once

#include "actors/barrier/barrier_settings.hpp"
#include "actors/barrier/quorum.hpp"
#include "learning/net/metrics/group_ranking.hpp"
#include "learning/net/metrics/ranking.hpp"

namespace troupe::internal {

/// Adds up the rounds of validation and test over all Workers, and judges each validation for
/// early stopping and for the schedule.
class evaluator {
 public:
  struct verdict {
    evaluations results;
    /// The model of this step is the best so far, and must be saved.
    bool is_best = false;
    /// Training ends here.
    bool stops = false;
    /// The steps from here on have a lower rate.
    bool cuts_rate = false;
  };

  explicit evaluator(const barrier_settings& settings)
      : settings_(settings), best_(settings.start.best), plateau_(settings.start.plateau) {}

  void add(phase set, const full_round& round);

  /// For grouped metrics, each round is given to this too. It may take long, so another thread may
  /// call it, while nothing else is added or concluded.
  void add_to_groups(phase set, const full_round& round, bool is_last_of_set);

  /// Of the rounds since the last `conclude`.
  evaluations results() const { return {validation_.result(), test_.result()}; }

  /// Ends the periodic evaluation that `rounds` has at `step`.
  verdict conclude(const timetable& rounds, std::uint64_t step);

  const best_so_far& best() const { return best_; }
  const plateau_state& plateau() const { return plateau_; }

 private:
  struct set_totals {
    loss_totals totals;
    row_ranking ranking;
    group_ranking groups;
    /// What `groups` gave at the end of the set.
    std::vector<ranked_metric> grouped;

    evaluation result() const;
  };

  set_totals& totals_of(phase set) { return set == phase::validation ? validation_ : test_; }

  const barrier_settings& settings_;
  set_totals validation_;
  set_totals test_;
  best_so_far best_;
  plateau_state plateau_;
};

}  // namespace troupe::internal
