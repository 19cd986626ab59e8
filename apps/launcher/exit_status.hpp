#pragma once

#include <sys/wait.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <functional>
#include <new>

#include "actors/node/log.hpp"
#include "config/error.hpp"

namespace troupe::internal {

inline constexpr int stopped_by_signal = 128;

/// What a shell reports of a process for which `waitpid` gave `status`.
inline int shell_status(int status) {
  return WIFSIGNALED(status) ? stopped_by_signal + WTERMSIG(status) : WEXITSTATUS(status);
}

/// Runs the body of a process. What it throws is printed, and becomes the exit status.
inline int exit_status_of(const std::function<int()>& body) {
  try {
    const int status = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw failure("cannot write to standard output: {}", std::strerror(errno));
    return status;
  } catch (const error& cause) {
    write_log(log_level::error, cause.what());
    return static_cast<int>(cause.kind());
  } catch (const std::bad_alloc&) {
    write_log(log_level::error, "out of memory; troupe check prints how much a job needs");
  } catch (const std::exception& cause) {
    write_log(log_level::error, cause.what());
  }
  return static_cast<int>(error_kind::failure);
}

}  // namespace troupe::internal
