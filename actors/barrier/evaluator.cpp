#include "actors/barrier/evaluator.hpp"

namespace troupe::internal {

void evaluator::add(phase set, const full_round& round) {
  set_totals& sums = set == phase::validation ? validation_ : test_;
  sums.totals += round.totals;
  for (const payload& rows : round.ranked)
    sums.ranking.add(rows.view<ranked_row>());
}

evaluator::verdict evaluator::conclude(const timetable& rounds, std::uint64_t step) {
  verdict given{results()};
  validation_ = {};
  test_ = {};
  if (settings_.score && given.results.validation.totals.rows > 0) {
    const double score = settings_.score(given.results.validation);
    given.is_best = rounds.is_scheduled(rounds.validation, step) ? best_.note(step, score)
                                                                 : best_.note_last(score);
    given.stops = best_.misses >= settings_.patience || (!given.is_best && step == rounds.end_step);
  }
  return given;
}

}  // namespace troupe::internal
