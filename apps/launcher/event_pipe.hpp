#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// One of a Tracker's `world_events`.
struct tracker_event {
  enum class kind : std::uint32_t { joined, began, lost, left, finished, failed };

  kind what = kind::joined;
  /// The rank that was lost or left, or the exit status that fits a failure.
  std::uint32_t number = 0;
  std::string cause;
};

/// Carries events, in order, between a process and one that it forks.
class event_pipe {
 public:
  event_pipe();

  /// Any thread may call. A very long cause is cut short.
  void post(const tracker_event& event) const;

  /// The next, if there is any yet.
  std::optional<tracker_event> take() const;

  /// For the forked reader. Waits for the next, or returns none once the other process has died.
  std::optional<tracker_event> wait();

 private:
  std::optional<tracker_event> read(int timeout_ms) const;

  file_descriptor reading_end_;
  file_descriptor writing_end_;
};

}  // namespace troupe::internal
