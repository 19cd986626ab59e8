#pragma once

#include <sys/types.h>

#include <functional>

namespace troupe::internal {

/// Runs `program` in a new process, with no signal blocked, none ignored but an inherited SIGHUP,
/// and only the standard streams open, and returns its status as a shell would.
///
/// A rank is often a script that starts the real program, and the kernel ends only direct children
/// with their parent. So this process stays to supervise all that `program` starts. It passes
/// SIGINT and SIGTERM on to them, and kills them when `program` ends, or at the `stop_job_signal`
/// that `launcher`, its parent, sends or dies with.
int supervise_rank(pid_t launcher, const std::function<int()>& program);

}  // namespace troupe::internal
