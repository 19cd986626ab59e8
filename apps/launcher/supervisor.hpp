#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/awake_clock.hpp"
#include "apps/launcher/death_causes.hpp"
#include "apps/launcher/stop_signals.hpp"
#include "config/section.hpp"

namespace troupe::internal {

struct child_spec {
  /// Such as `node w1`.
  std::string name;
  /// Runs in a forked process, with the stop signals, SIGCHLD and `stop_job_signal` blocked, and
  /// returns its exit status.
  std::function<int(std::uint32_t restarts)> body;
  /// What ends it at once, also when the supervisor dies. A child that must take others with it
  /// names `stop_job_signal`.
  int kill_signal = SIGKILL;
};

struct child_end {
  pid_t process = 0;
  /// 0 if it exited.
  int signal = 0;
  /// 128 + the signal, if there was one.
  int status = 0;
};

struct supervision_result {
  int status = 0;
  /// Set unless a child has said why.
  std::string cause;
};

/// Decides which children start again, and when it is all over.
class restart_policy {
 public:
  virtual ~restart_policy() = default;

  /// The first stop signal, or an impatient repeat.
  virtual void stop(bool at_once) = 0;

  virtual void ended(std::size_t child, const child_end& how) = 0;

  /// Follows the calls above, and comes at least ten times a second. A result ends the supervision.
  virtual std::optional<supervision_result> review() = 0;
};

/// Starts, watches and ends child processes for a policy. None outlives this object, or this
/// process if it is killed. The process must have no other thread.
class supervisor {
 public:
  explicit supervisor(std::vector<child_spec> children);
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;
  ~supervisor();

  /// Starts every child, and returns the policy's result.
  supervision_result run(restart_policy& policy);

  void start(std::size_t child);
  void signal_all(int signal) const;
  void kill(std::size_t child);

  std::size_t size() const { return children_.size(); }
  const std::string& name(std::size_t child) const { return children_[child].spec.name; }

  /// Such as `signal 9 (Killed)`, for the one that last ended `child` or the program under it. If a
  /// limit is behind that, it goes on to name the limit.
  std::string describe_signal(std::size_t child, int signal) const;

  /// 0 for a child that is not running.
  pid_t process(std::size_t child) const { return children_[child].process; }

  /// How long a signal has held it stopped, if one does.
  std::optional<duration> frozen_for(std::size_t child) const;

  /// The first stop signal that this process got, or 0.
  int stop_signal() const { return stops_.first(); }

  /// Leaves out the time for which this process stood still.
  duration now() const;

 private:
  struct child_state {
    child_spec spec;
    pid_t process = 0;
    std::uint32_t starts = 0;
    std::optional<duration> frozen_since;
    std::string cause_of_death;
  };

  void reap(std::size_t child, restart_policy& policy);

  const sigset_t signals_ = block_stop_signals({SIGCHLD, stop_job_signal});
  std::vector<child_state> children_;
  awake_clock clock_;
  stop_signals stops_;
  death_causes deaths_;
};

}  // namespace troupe::internal
