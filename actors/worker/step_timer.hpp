#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>

#include "messages/telemetry.hpp"

namespace troupe::internal {

/// Divides a Worker's time in training steps. The Worker and its compute thread both use it.
class step_timer {
 public:
  enum class part { data, compute, waiting };

  void enter(part next, duration now) {
    const std::lock_guard lock(mutex_);
    add_time_until(now);
    if (part_ != part::waiting) {
      last_work_ = part_;
      work_ended_ = now;
    }
    part_ = next;
  }

  /// Time in validations and tests, and before and after the run, is no part of a step.
  void count(bool counts, duration now) {
    const std::lock_guard lock(mutex_);
    add_time_until(now);
    counts_ = counts;
  }

  /// Includes the part that is under way, which it returns. A compute thread is mostly inspected
  /// between two tasks, so that gap counts as the work before it.
  part list(figure_list& figures, duration now) {
    constexpr std::array<std::string_view, 3> names = {"data", "compute", "waiting"};
    const std::lock_guard lock(mutex_);
    add_time_until(now);
    for (std::size_t index = 0; index < names.size(); ++index)
      add_figure(figures, measure::step_seconds, totals_.at(index), names.at(index));
    return part_ == part::waiting && now - work_ended_ < std::chrono::milliseconds(10) ? last_work_
                                                                                       : part_;
  }

 private:
  void add_time_until(duration now) {
    // Two threads may come here in another order than they read the clock.
    now = std::max(now, since_);
    if (counts_)
      totals_.at(static_cast<std::size_t>(part_)) += now - since_;
    since_ = now;
  }

  std::mutex mutex_;
  std::array<duration, 3> totals_{};
  part part_ = part::waiting;
  duration since_{};
  part last_work_ = part::waiting;
  duration work_ended_{};
  bool counts_ = false;
};

}  // namespace troupe::internal
