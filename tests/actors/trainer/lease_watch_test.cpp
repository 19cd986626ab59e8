#include "actors/trainer/lease_watch.hpp"

#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;

tracker_lease lease_of(const std::string& holder, std::uint64_t term = 0) {
  return {.term = term,
          .holder = holder,
          .address = holder + ":1",
          .incarnation = 100 + term,
          .timeout_milliseconds = 10'000};
}

class watching_a_lease : public testing::Test {
 protected:
  void write(tracker_lease lease) { stored = {{std::move(lease)}, stored.version + "x"}; }

  /// Reads that often, with `gap` before each reading.
  lease_verdict read(int times = 1, duration gap = 1s) {
    for (int reading = 0; reading < times; ++reading)
      watch.note(stored, now += gap);
    return watch.judge(how);
  }

  lease_watch watch{candidate{lease_of("b")}};
  standing how = standing::member;
  seen_record stored;
  duration now = 1000h;
};

TEST_F(watching_a_lease, it_lapses_once_one_version_has_stood_for_the_timeout) {
  for (int renewal = 0; renewal < 5; ++renewal) {
    write(lease_of("a", 1));
    EXPECT_EQ(read(10), lease_verdict::follow);
  }
  EXPECT_EQ(read(), lease_verdict::take);
}

TEST_F(watching_a_lease, members_without_a_tracker_go_first) {
  write(lease_of("a", 1));
  how = standing::stranger;
  EXPECT_EQ(read(20), lease_verdict::follow);
  EXPECT_EQ(read(), lease_verdict::take);
  how = standing::linked;
  EXPECT_EQ(read(9), lease_verdict::follow);
  EXPECT_EQ(read(), lease_verdict::take);
}

TEST_F(watching_a_lease, a_store_that_is_away_or_slow_sets_off_no_takeover) {
  write(lease_of("a", 1));
  EXPECT_EQ(read(9), lease_verdict::follow);
  watch.note_failure();
  EXPECT_EQ(read(1, 1min), lease_verdict::follow);
  EXPECT_EQ(read(4, 1min), lease_verdict::follow);
  EXPECT_EQ(read(1, 1min), lease_verdict::take);
}

TEST_F(watching_a_lease, only_some_may_begin_a_run) {
  EXPECT_EQ(read(100), lease_verdict::vacant);
  watch = lease_watch({.own = lease_of("b"), .may_begin = true});
  EXPECT_EQ(read(), lease_verdict::take);
}

TEST_F(watching_a_lease, only_an_end_since_the_first_look_is_this_jobs) {
  tracker_lease ended = lease_of("a", 1);
  ended.is_released = true;
  ended.ending = "failed";
  write(ended);
  EXPECT_EQ(read(100), lease_verdict::vacant);
  ended.term = 2;
  write(ended);
  EXPECT_EQ(read(), lease_verdict::ended);
}

TEST_F(watching_a_lease, a_member_takes_a_released_one_at_once) {
  tracker_lease released = lease_of("a", 1);
  released.is_released = true;
  write(released);
  EXPECT_EQ(read(), lease_verdict::take);
  how = standing::stranger;
  EXPECT_EQ(read(), lease_verdict::wait);
  watch = lease_watch({.own = lease_of("b"), .may_track = false});
  how = standing::member;
  EXPECT_EQ(read(100), lease_verdict::wait);
}

TEST_F(watching_a_lease, a_restarted_holder_goes_on_but_a_second_one_does_not) {
  how = standing::stranger;
  write(lease_of("b", 1));
  EXPECT_EQ(read(), lease_verdict::take);
  tracker_lease elsewhere = lease_of("b", 2);
  elsewhere.address = "b:2";
  write(elsewhere);
  EXPECT_EQ(read(), lease_verdict::wait);
  write(elsewhere);
  EXPECT_EQ(read(), lease_verdict::replaced);
}

}  // namespace
}  // namespace troupe::internal
