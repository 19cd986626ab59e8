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
  void add_work(duration time) { work_.fetch_add(time.count(), std::memory_order_relaxed); }

  void list(figure_list& figures) const;

 private:
  std::array<kind_counters, work_done + 1> kinds_{};
  std::atomic<duration::rep> work_ = 0;
};

}  // namespace troupe::internal
