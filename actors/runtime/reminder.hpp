#pragma once

#include "config/section.hpp"

namespace troupe::internal {

/// Says when a wait is worth another line in the log.
class reminder {
 public:
  static constexpr duration soon = std::chrono::seconds(2);
  static constexpr duration seldom = std::chrono::seconds(30);

  void restart(duration now, duration first_after = soon) { next_ = now + first_after; }

  /// Once true, it is next true `seldom` later.
  bool is_due(duration now) {
    if (now < next_)
      return false;
    restart(now, seldom);
    return true;
  }

 private:
  duration next_{};
};

}  // namespace troupe::internal
