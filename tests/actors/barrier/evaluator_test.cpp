#include "actors/barrier/evaluator.hpp"

#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

TEST(evaluator, judges_each_validation_alone_and_stops_when_patience_runs_out) {
  const barrier_settings settings{
      .score = [](const evaluation& result) { return -result.totals.loss; }, .patience = 2};
  const timetable rounds{
      .shares = {100}, .end_step = 100, .validation = {1, {.every_steps = 10}, 1}};
  evaluator judge(settings);
  const auto validate = [&](std::uint64_t step, double loss) {
    judge.add(phase::validation, {.totals = {.loss = loss, .rows = 4}});
    const evaluator::verdict verdict = judge.conclude(rounds, step);
    EXPECT_EQ(verdict.results.validation.totals.loss, loss);
    return verdict.is_best ? "best" : verdict.stops ? "stop" : "miss";
  };
  EXPECT_STREQ(validate(10, 3), "best");
  EXPECT_STREQ(validate(20, 4), "miss");
  EXPECT_STREQ(validate(30, 2), "best");
  EXPECT_STREQ(validate(40, 2), "miss");
  EXPECT_STREQ(validate(50, 5), "stop");
  EXPECT_EQ(judge.best().step, 30U);
}

TEST(evaluator, cuts_the_rate_after_misses_but_not_at_an_end_that_is_not_due) {
  const barrier_settings settings{
      .score = [](const evaluation& result) { return -result.totals.loss; }, .plateau_patience = 2};
  const timetable rounds{.shares = {85}, .end_step = 85, .validation = {1, {.every_steps = 10}, 1}};
  evaluator judge(settings);
  std::vector<std::uint64_t> cut_at;
  std::uint64_t step = 0;
  for (const double loss : {3, 4, 2, 2, 5, 5, 5, 5, 5}) {
    step = std::min(step + 10, rounds.end_step);
    judge.add(phase::validation, {.totals = {.loss = loss, .rows = 4}});
    const evaluator::verdict verdict = judge.conclude(rounds, step);
    EXPECT_FALSE(verdict.stops || verdict.is_best);
    if (verdict.cuts_rate)
      cut_at.push_back(step);
  }
  EXPECT_EQ(cut_at, (std::vector<std::uint64_t>{50, 70}));
  EXPECT_EQ(judge.plateau().cuts, 2U);
  EXPECT_EQ(judge.plateau().misses, 1U);
}

}  // namespace
}  // namespace troupe::internal
