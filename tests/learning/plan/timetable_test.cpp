#include "learning/plan/timetable.hpp"

#include <gmock/gmock.h>

namespace troupe::internal {
namespace {

/// Such as `v0 0 1 t2 2 V T`: periodic sets with their step, training batches, and the final sets.
std::string rounds_in(const timetable& rounds) {
  std::string text;
  for (auto place = rounds.first(); place; place = rounds.after(*place)) {
    const bool validates = place->set == phase::validation;
    text += place->set == phase::train ? std::to_string(place->batch)
            : place->is_final          ? (validates ? "V" : "T")
                                       : (validates ? "v" : "t") + std::to_string(place->step);
    text += ' ';
  }
  return text;
}

TEST(timetable, validates_then_tests_then_trains_and_resumes_at_training) {
  timetable rounds{{4}, 0, 0, 4, false, {2, {.every_steps = 2}, 1}, {1, {3, {}, 1}, 1}};
  EXPECT_EQ(rounds_in(rounds), "v0 0 t1 1 v2 2 3 v4 t4 V V T ");
  rounds.first_step = 2;
  rounds.resumed = true;
  rounds.end_step = 3;
  EXPECT_EQ(rounds_in(rounds), "2 V V T ");
  rounds.stops_early = true;
  EXPECT_EQ(rounds_in(rounds), "2 v3 V V T ");
}

TEST(timetable, assigns_every_batch_once_after_a_warm_up) {
  const auto of_group = [](batch_shares shares, std::uint32_t group) {
    return rounds_in({shares, group, group == 0 ? 0 : shares.alone_until, shares.end_step(group)});
  };
  EXPECT_EQ(of_group({9, 3, 2}, 0), "0 1 2 5 8 ");
  EXPECT_EQ(of_group({9, 3, 2}, 1), "3 6 ");
  EXPECT_EQ(of_group({9, 3, 2}, 2), "4 7 ");
  EXPECT_EQ(of_group({1, 3, 2}, 0), "0 ");
  EXPECT_EQ(of_group({1, 3, 2}, 1), "");
}

}  // namespace
}  // namespace troupe::internal
