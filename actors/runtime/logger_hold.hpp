#pragma once

#include <caf/logger.hpp>

namespace troupe::internal {

/// Making an actor system, or spawning in one, leaves the thread with a reference to its logger,
/// and the system's destructor waits for all of those. This drops the reference at its end, so that
/// any thread may destroy the system.
struct logger_hold {
  logger_hold() = default;
  logger_hold(const logger_hold&) = delete;
  logger_hold& operator=(const logger_hold&) = delete;
  ~logger_hold() { caf::logger::set_current_actor_system(nullptr); }
};

}  // namespace troupe::internal
