#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// The sockets of clients that were refused while they were still sending. Closing one would reset
/// the connection, and most clients read no response until they have sent all. So what they send is
/// discarded, for a few seconds.
class lingering_sockets {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  explicit lingering_sockets(std::size_t most) : most_(most) {}

  bool empty() const { return sockets_.empty(); }

  /// Keeps a duplicate. Beyond `most`, the oldest is closed.
  void add(int socket);

  /// Appends an entry for each socket, and returns when the first is to be closed.
  time_point watch(std::vector<pollfd>& entries) const;

  /// Takes those entries, once they are polled.
  void discard_input(std::span<const pollfd> entries);

 private:
  struct lingering {
    file_descriptor socket;
    time_point deadline;
  };

  std::size_t most_;
  /// The oldest first.
  std::vector<lingering> sockets_;
};

}  // namespace troupe::internal
