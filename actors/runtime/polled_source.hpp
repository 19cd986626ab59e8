#pragma once

#include <chrono>

namespace troupe::internal {

/// Work that an event loop finds by looking, since no descriptor announces it. The loop calls it
/// from one thread at a time.
class polled_source {
 public:
  /// Sends what actors and other threads have left for it.
  virtual void flush() = 0;

  /// Takes what has arrived, and returns whether anything had. From now on the loop must poll,
  /// until `prepare_to_sleep`.
  virtual bool poll(std::chrono::steady_clock::time_point now) = 0;

  /// Takes what has arrived, and has all that comes later wake the loop.
  virtual void prepare_to_sleep() = 0;

 protected:
  ~polled_source() = default;
};

}  // namespace troupe::internal
