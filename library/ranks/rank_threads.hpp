#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "actors/runtime/node_system.hpp"

namespace troupe::internal {

/// An actor system inside a user's program. Its threads take none of the program's signals.
class rank_threads {
 public:
  rank_threads();

  caf::actor_system& actors() { return system_->actors(); }

  /// For whatever may block: the disk, the terminal and the program's reducers.
  executor& blocking_thread() { return threads_->storage(); }

  /// Turns the event loop on the calling thread, which saves waking two others for each message.
  /// Returns whether `ready` came true; it gives up once nothing has happened for a moment. The
  /// loop then waits a few milliseconds for the next such call, unless `end_polling` comes first.
  bool turn_until(const std::function<bool()>& ready);
  void end_polling();

 private:
  std::unique_ptr<node_system> system_;
  std::unique_ptr<thread_executors> threads_;
  std::atomic<bool> polling_ = false;
};

}  // namespace troupe::internal
