#pragma once

#include <array>
#include <atomic>

#include "messages/interfaces.hpp"

namespace troupe::internal {

/// An actor's counters. Only the actor touches them, except in `add_work`.
class actor_meter {
 public:
  /// Counts as a kind of message: the end of offloaded work.
  static constexpr std::size_t work_done = message::kinds;

  struct kind_counters {
    std::uint64_t handled = 0;
    duration handling{};
    std::uint64_t received_bytes = 0;
    std::uint64_t sent_bytes = 0;

    /// Leaves out what it never had.
    void list(figure_list& figures, std::string_view name) const;
  };

  static std::string_view name_of(std::size_t kind);

  kind_counters& of(std::size_t kind) { return kinds_[kind]; }

  /// How many messages the time of the next one of that kind stands for, or 0 if it is not to be
  /// timed. Reading the clock twice costs a good part of a small message. So once many have come
  /// within a tick, one in eight is timed, in a pattern that has no period.
  unsigned next_timing_weight(std::size_t kind) {
    if (timed_in_this_tick_ < most_timed_in_a_tick) {
      ++timed_in_this_tick_;
      return 1;
    }
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return kinds_[kind].handled * golden_ratio >> 61U == 0 ? 8 : 0;
  }

  void begin_tick() { timed_in_this_tick_ = 0; }
  void add_work(duration time) { work_.fetch_add(time.count(), std::memory_order_relaxed); }

  void list(figure_list& figures) const;

 private:
  static constexpr unsigned most_timed_in_a_tick = 2048;

  std::array<kind_counters, work_done + 1> kinds_{};
  unsigned timed_in_this_tick_ = 0;
  std::atomic<duration::rep> work_ = 0;
};

}  // namespace troupe::internal
