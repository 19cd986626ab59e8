#pragma once

#include <algorithm>

#include "config/section.hpp"

namespace troupe::internal {

/// Time for deadlines. It leaves out the time for which this process itself stood still, so that a
/// node that wakes from a freeze does not blame the others for the silence.
class awake_clock {
 public:
  awake_clock(duration tick_interval, duration now) : longest_gap_(4 * tick_interval), last_(now) {}

  /// To be called about once a tick interval.
  void tick(duration now) {
    awake_ = read(now);
    last_ = now;
  }

  duration read(duration now) const { return awake_ + std::min(now - last_, longest_gap_); }

 private:
  duration longest_gap_;
  duration last_;
  duration awake_{};
};

}  // namespace troupe::internal
