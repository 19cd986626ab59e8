#include "actors/runtime/actor_meter.hpp"

#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

unsigned handle_one(actor_meter& meter) {
  const unsigned weight = meter.next_timing_weight(0);
  ++meter.of(0).handled;
  return weight;
}

TEST(actor_meter, times_each_of_the_first_messages_of_a_tick) {
  actor_meter meter;
  for (int tick = 0; tick < 2; ++tick) {
    meter.begin_tick();
    for (int message = 0; message < 2048; ++message)
      ASSERT_EQ(handle_one(meter), 1U);
    EXPECT_NE(handle_one(meter), 1U);
  }
}

TEST(actor_meter, gives_a_slow_message_that_recurs_its_share_of_the_time) {
  constexpr int slow_messages = 4000;
  for (const int period : {1, 2, 3, 8, 13, 16, 64}) {
    actor_meter meter;
    double estimate = 0;
    for (int message = 0; message < slow_messages * period; ++message)
      estimate += handle_one(meter) * (message % period == 0 ? 1 : 0);
    EXPECT_NEAR(estimate, slow_messages, slow_messages * 0.02) << period;
  }
}

}  // namespace
}  // namespace troupe::internal
