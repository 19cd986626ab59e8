#include "actors/barrier/evaluator.hpp"

#include <utility>

namespace troupe::internal {

evaluation evaluator::set_totals::result() const {
  evaluation found{totals, ranking.metrics(), ranking.calibration()};
  found.ranked.insert(found.ranked.end(), grouped.begin(), grouped.end());
  return found;
}

void evaluator::add(phase set, const full_round& round) {
  set_totals& sums = totals_of(set);
  sums.totals += round.totals;
  for (const payload& rows : round.ranked)
    sums.ranking.add(rows.view<ranked_row>());
}

void evaluator::add_to_groups(phase set, const full_round& round, bool is_last_of_set) {
  set_totals& sums = totals_of(set);
  for (const payload& rows : round.ranked)
    sums.groups.add(rows.view<ranked_row>());
  if (is_last_of_set)
    sums.grouped = std::exchange(sums.groups, {}).metrics(settings_.cutoffs);
}

evaluator::verdict evaluator::conclude(const timetable& rounds, std::uint64_t step) {
  verdict given{results()};
  validation_ = {};
  test_ = {};
  if (!settings_.score || given.results.validation.totals.rows == 0)
    return given;
  const double score = settings_.score(given.results.validation);
  // What an extended job would not validate must leave no trace in it.
  const bool is_scheduled = rounds.is_scheduled(rounds.validation, step);
  if (settings_.patience > 0) {
    given.is_best = is_scheduled ? best_.note(step, score) : best_.note_last(score);
    given.stops = best_.misses >= settings_.patience;
  }
  if (settings_.plateau_patience > 0 && is_scheduled && !given.stops)
    given.cuts_rate = plateau_.note(score, settings_.plateau_patience);
  if (settings_.patience > 0 && !given.is_best && step == rounds.end_step)
    given.stops = true;
  return given;
}

}  // namespace troupe::internal
