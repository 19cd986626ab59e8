#pragma once

#include <cstddef>
#include <functional>

namespace troupe::internal {

/// Runs tasks away from message handlers, one at a time and in order. Tasks do not throw.
class executor {
 public:
  virtual ~executor() = default;

  /// Any thread may call it.
  virtual void submit(std::function<void()> task) = 0;
};

/// A node's executors. They outlive its actors.
class executors {
 public:
  virtual ~executors() = default;

  /// For arithmetic. Actors that ask for the same index share a thread.
  virtual executor& compute_thread(std::size_t index) = 0;

  /// For tasks that wait on the disk or the terminal.
  virtual executor& storage() = 0;

  /// For the Tracker's lease, whose renewals must not wait behind a checkpoint.
  virtual executor& lease() = 0;
};

}  // namespace troupe::internal
