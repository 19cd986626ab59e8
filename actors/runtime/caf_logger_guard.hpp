#pragma once

#include <caf/logger.hpp>

namespace troupe::internal {

/// Making an actor system, or spawning in one, leaves the thread with a reference to its logger,
/// and the system's destructor waits for all of those. This drops the reference at its end, so that
/// any thread may destroy the system.
struct caf_logger_guard {
  caf_logger_guard() = default;
  caf_logger_guard(const caf_logger_guard&) = delete;
  caf_logger_guard& operator=(const caf_logger_guard&) = delete;
  ~caf_logger_guard() { caf::logger::set_current_actor_system(nullptr); }
};

}  // namespace troupe::internal
