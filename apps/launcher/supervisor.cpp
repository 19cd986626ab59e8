#include "apps/launcher/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>

#include "actors/node/awake_clock.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/stop_signals.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr duration tick_length = std::chrono::milliseconds(100);

/// Once another child is gone for good, the leader has this long to end the job in its own words.
constexpr duration leader_grace = std::chrono::seconds(4);

duration steady_now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

class supervisor {
 public:
  explicit supervisor(const supervision& plan) : plan_(plan), processes_(plan.children.size()) {}
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;

  ~supervisor() {
    signal_all(SIGKILL);
    for (const pid_t process : processes_) {
      if (process != 0)
        ::waitpid(process, nullptr, 0);
    }
  }

  supervision_result run() {
    // A parent that ignores SIGCHLD would otherwise have the children reaped behind our back.
    std::signal(SIGCHLD, SIG_DFL);
    for (std::size_t index = 0; index < processes_.size(); ++index)
      start(index);
    while (!result_) {
      const timespec tick{0, tick_length.count()};
      const int signal = ::sigtimedwait(&signals_, nullptr, &tick);
      clock_.tick(steady_now());
      if (signal == SIGINT || signal == SIGTERM)
        stop(signal);
      reap();
      check_deadlines();
    }
    return *result_;
  }

 private:
  duration now() const { return clock_.read(steady_now()); }

  void start(std::size_t index) {
    std::fflush(nullptr);
    const pid_t parent = ::getpid();
    const pid_t process = ::fork();
    if (process < 0)
      throw failure("cannot start {}: {}", plan_.children[index].name, std::strerror(errno));
    if (process == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      // The parent may have died before that took effect.
      std::_Exit(::getppid() == parent ? exit_status_of(plan_.children[index].body) : 1);
    }
    processes_[index] = process;
  }

  void signal_all(int signal) const {
    for (const pid_t process : processes_) {
      if (process != 0)
        ::kill(process, signal);
    }
  }

  void stop(int signal) {
    const bool first = stops_.first() == 0;
    if (stops_.note(signal)) {
      result_ = {stopped_by_signal + stops_.first(), "stopped without a last checkpoint"};
    } else if (first) {
      signal_all(stop_job_signal);
      log_info("stopping at the next checkpoint; signal again to stop at once");
    }
  }

  void reap() {
    for (std::size_t index = 0; index < processes_.size() && !result_; ++index) {
      int status = 0;
      if (processes_[index] == 0 ||
          ::waitpid(processes_[index], &status, WNOHANG | WUNTRACED | WCONTINUED) <= 0)
        continue;
      if (WIFEXITED(status))
        exited(index, WEXITSTATUS(status));
      else if (WIFSIGNALED(status))
        killed(index, WTERMSIG(status));
      else if (index == 0)
        frozen_since_ = WIFSTOPPED(status) ? std::optional{now()} : std::nullopt;
    }
  }

  void exited(std::size_t index, int status) {
    processes_[index] = 0;
    const bool stopped = status > stopped_by_signal;
    if (stopped && stops_.first() == 0 && !last_resort_) {
      log_info("{} left on a signal of its own; restarting it", plan_.children[index].name);
      start(index);
    } else if (index == 0) {
      result_ = {stopped && stops_.first() != 0 ? stopped_by_signal + stops_.first() : status};
    } else if (stops_.first() == 0) {
      // Even a clean exit means that the job is ending, so nobody is restarted after it.
      give_up(index, {std::max(status, 1), describe_exit(index, status)});
    }
  }

  std::string describe_exit(std::size_t index, int status) const {
    if (frozen_since_)
      return fmt::format(
          "{} is frozen, and {} may wait no longer for it; see cluster.max_restarts "
          "and cluster.start_timeout",
          plan_.children[0].name, plan_.children[index].name);
    return fmt::format("{} exited with status {}", plan_.children[index].name, status);
  }

  void killed(std::size_t index, int signal) {
    const std::string event =
        fmt::format("{} (process {}) was killed by signal {} ({})", plan_.children[index].name,
                    std::exchange(processes_[index], 0), signal, ::strsignal(signal));
    if (index == 0)
      frozen_since_.reset();
    if (stops_.first() != 0) {
      give_up(index, {stopped_by_signal + stops_.first(), event});
    } else if (plan_.has_failed()) {
      give_up(index, {1, event});
    } else if (last_resort_ || ++restarts_ > plan_.max_restarts) {
      give_up(index, {1, fmt::format("{}, and cluster.max_restarts ({}) allows no further restart",
                                     event, plan_.max_restarts)});
    } else {
      log_warning("{}; restarting it", event);
      start(index);
    }
  }

  void give_up(std::size_t index, supervision_result why) {
    if (!last_resort_) {
      last_resort_ = std::move(why);
      gave_up_at_ = now();
    }
    if (index == 0)
      result_ = last_resort_;
  }

  void check_deadlines() {
    if (!result_ && last_resort_ && now() - gave_up_at_ > leader_grace)
      result_ = last_resort_;
    if (!result_ && frozen_since_ && now() - *frozen_since_ > plan_.longest_leader_freeze) {
      log_warning("{} has been frozen for {}, and the job cannot go on without it",
                  plan_.children[0].name, format_duration(plan_.longest_leader_freeze));
      frozen_since_.reset();
      ::kill(processes_[0], SIGKILL);
    }
  }

  const supervision& plan_;
  const sigset_t signals_ = block_signals({SIGINT, SIGTERM, SIGCHLD, stop_job_signal});
  /// 0 for a child that is not running.
  std::vector<pid_t> processes_;
  awake_clock clock_{tick_length, steady_now()};
  std::uint32_t restarts_ = 0;
  stop_signals stops_;
  std::optional<duration> frozen_since_;
  /// The result, unless the leader gives one soon.
  std::optional<supervision_result> last_resort_;
  duration gave_up_at_{};
  std::optional<supervision_result> result_;
};

}  // namespace

supervision_result supervise(const supervision& plan) {
  return supervisor(plan).run();
}

}  // namespace troupe::internal
