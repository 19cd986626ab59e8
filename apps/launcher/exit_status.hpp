#pragma once

#include <sys/wait.h>

#include <functional>

#include "actors/runtime/log.hpp"
#include "config/error.hpp"

namespace troupe::internal {

inline constexpr int stopped_by_signal = 128;

/// What a shell reports of a process for which `waitpid` gave `status`.
inline int shell_status(int status) {
  return WIFSIGNALED(status) ? stopped_by_signal + WTERMSIG(status) : WEXITSTATUS(status);
}

/// Runs the body of a process. What it throws is printed, and becomes the exit status. A shortage
/// is named by its limit, also if it ends the process from another thread or inside a library.
int exit_status_of(const std::function<int()>& body);

}  // namespace troupe::internal
