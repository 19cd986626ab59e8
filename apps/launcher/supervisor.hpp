#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "config/section.hpp"

namespace troupe::internal {

struct child_spec {
  /// Such as `node w1`.
  std::string name;
  /// Runs in a forked process, with SIGINT, SIGTERM and `stop_job_signal` blocked, and returns its
  /// exit status.
  std::function<int()> body;
};

struct supervision {
  /// The first leads: when it exits, the job is over.
  std::vector<child_spec> children;
  std::uint32_t max_restarts = 0;
  /// The others can do without a frozen child, but not without the leader: after this long it is
  /// killed and restarted.
  duration longest_leader_freeze{};
  /// Whether the leader has put the job's failure on record. Its children may not all have gone
  /// yet, but a restart could only undo that record.
  std::function<bool()> has_failed;
};

struct supervision_result {
  int status = 0;
  /// Set if the leader did not end the job itself.
  std::string cause;
};

/// Runs the children, and restarts those that a signal ends. SIGINT or SIGTERM to this process
/// sends them all `stop_job_signal`. None outlives the call, or this process if it is killed. The
/// process must have no other thread.
supervision_result supervise(const supervision& plan);

}  // namespace troupe::internal
