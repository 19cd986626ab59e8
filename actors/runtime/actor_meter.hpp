#pragma once

#include <array>
#include <atomic>

#include "messages/interfaces.hpp"

namespace troupe::internal {

/// An actor's counters. Only the actor touches them, but for `add_work`.
class actor_meter {
 public:
  /// Counts as a kind of message: the news that offloaded work is done.
  static constexpr std::size_t work_done = message::kinds;

  struct kind_tally {
    std::uint64_t handled = 0;
    duration handling{};
    std::uint64_t received_bytes = 0;
    std::uint64_t sent_bytes = 0;
  };

  static std::string_view name_of(std::size_t kind);

  kind_tally& of(std::size_t kind) { return kinds_[kind]; }
  void add_work(duration time) { work_.fetch_add(time.count(), std::memory_order_relaxed); }

  /// Leaves out the kinds that it never had.
  void list(figure_list& figures) const;

 private:
  std::array<kind_tally, work_done + 1> kinds_{};
  std::atomic<duration::rep> work_ = 0;
};

}  // namespace troupe::internal
