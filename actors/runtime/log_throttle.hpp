#pragma once

#include "config/section.hpp"

namespace troupe::internal {

/// Says when a wait is worth another line in the log.
class log_throttle {
 public:
  static constexpr duration first_delay = std::chrono::seconds(2);
  static constexpr duration interval = std::chrono::seconds(30);

  void restart(duration now, duration delay = first_delay) { next_ = now + delay; }

  /// Once true, it is next true an `interval` later.
  bool is_due(duration now) {
    if (now < next_)
      return false;
    restart(now, interval);
    return true;
  }

 private:
  duration next_{};
};

}  // namespace troupe::internal
