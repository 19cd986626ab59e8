// What telemetry keeps over time: curves, rates and the offset between clocks.

#include <gtest/gtest.h>

#include "actors/monitor/clock_offset.hpp"
#include "actors/monitor/curve.hpp"
#include "actors/monitor/rate_window.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;

TEST(curve, stays_bounded_and_even_from_its_first_point_to_its_newest) {
  curve line;
  for (std::uint64_t step = 0; step < 20'000; ++step) {
    line.add({step});
    ASSERT_LE(line.points().size(), curve::most_points);
    ASSERT_EQ(line.points().back().step, step);
  }
  const auto& points = line.points();
  ASSERT_GE(points.size(), curve::most_points / 2);
  for (std::size_t index = 0; index + 1 < points.size(); ++index)
    ASSERT_EQ(points[index].step, index * points[1].step);
}

double rate_after(rate_window& window, duration now, double steps) {
  node_report report{
      .actors = {{.address = worker_at{0}, .figures = {{measure::steps, "", steps}}}}};
  window.add_rates(report, now);
  return report.actors[0].figures[0].rate;
}

TEST(rate_window, forgets_what_is_older_than_its_length) {
  rate_window window;
  EXPECT_EQ(rate_after(window, 0s, 0), 0);
  for (int second = 1; second <= 10; ++second)
    EXPECT_DOUBLE_EQ(rate_after(window, second * 1s, 100 * second), 100);
  EXPECT_DOUBLE_EQ(rate_after(window, 11s, 1000), 200.0 / 3);
  rate_after(window, 12s, 1000);
  EXPECT_EQ(rate_after(window, 13s, 1000), 0);
}

TEST(rate_window, starts_afresh_for_an_actors_successor) {
  rate_window window;
  rate_after(window, 0s, 500);
  rate_after(window, 1s, 600);
  EXPECT_EQ(rate_after(window, 2s, 10), 0);
  EXPECT_DOUBLE_EQ(rate_after(window, 3s, 50), 40);
}

TEST(clock_offset, trusts_the_quickest_round_trip) {
  clock_offset offset;
  EXPECT_FALSE(offset.value());
  offset.note({.asked = 10s, .answered = 1010s + 90ms}, 10s + 100ms);
  offset.note({.asked = 11s, .answered = 1011s + 1ms}, 11s + 2ms);
  offset.note({.asked = 12s, .answered = 1012s + 5ms}, 12s + 60ms);
  EXPECT_EQ(offset.value(), 1000s);
}

TEST(clock_offset, is_zero_on_one_clock) {
  clock_offset offset;
  offset.note({.asked = 10s, .answered = 10s + 9ms}, 10s + 10ms);
  EXPECT_EQ(offset.value(), 0s);
}

}  // namespace
}  // namespace troupe::internal
