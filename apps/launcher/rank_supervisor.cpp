#include "apps/launcher/rank_supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/process_tree.hpp"
#include "apps/launcher/stop_signals.hpp"

namespace troupe::internal {
namespace {

pid_t fork_program(const std::function<int()>& program) {
  const pid_t parent = ::getpid();
  const pid_t forked = ::fork();
  if (forked < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a rank");
  if (forked > 0)
    return forked;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent)
    std::_Exit(1);
  for (int signal = 1; signal < NSIG; ++signal) {
    // Under `nohup`, the ranks must outlive the terminal too.
    if (signal != SIGHUP)
      std::signal(signal, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::_Exit(exit_status_of(program));
}

class rank_processes {
 public:
  explicit rank_processes(pid_t program) : program_(program) {}

  bool program_has_ended() const { return ended_; }
  int status() const { return status_; }

  /// Returns whether any member is left.
  bool reap(int flags = WNOHANG) {
    for (int raw = 0;; flags = WNOHANG) {
      const pid_t ended = ::waitpid(-1, &raw, flags);
      if (ended <= 0)
        return ended == 0;
      if (ended == program_ && !std::exchange(ended_, true))
        status_ = shell_status(raw);
    }
  }

  /// Returns whether it reached any.
  bool send(int signal) const {
    bool reached = !ended_ && ::kill(program_, signal) == 0;
    for (const process_tree::member& member : process_tree().descendants(::getpid())) {
      if (member.process != program_ && ::kill(member.process, signal) == 0)
        reached = true;
    }
    return reached;
  }

  /// A member may fork until the signal reaches it, so this takes rounds.
  void kill() {
    while (reap() && send(SIGKILL))
      reap(0);
  }

 private:
  pid_t program_;
  bool ended_ = false;
  int status_ = stopped_by_signal + SIGKILL;
};

}  // namespace

int supervise_rank(pid_t launcher, const std::function<int()>& program) {
  const sigset_t stops = block_stop_signals();
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  ::closefrom(STDERR_FILENO + 1);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  rank_processes processes(fork_program(program));
  bool stopping = false;
  bool from_terminal = false;
  // A script dies of SIGTERM at once, while the program under it may have things to put away.
  while (processes.reap() && (!processes.program_has_ended() || stopping)) {
    siginfo_t origin{};
    const int signal = ::sigwaitinfo(&all, &origin);
    if (::getppid() != launcher || (signal == stop_job_signal && origin.si_pid == launcher))
      break;
    if (sigismember(&stops, signal) == 1) {
      stopping = true;
      // Ctrl-C has reached the whole process group already. A hangup comes again as SIGTERM.
      from_terminal = from_terminal || (signal == SIGINT && origin.si_code == SI_KERNEL);
      if (!from_terminal && signal != SIGHUP)
        processes.send(signal);
    }
  }
  processes.kill();
  return processes.status();
}

}  // namespace troupe::internal
