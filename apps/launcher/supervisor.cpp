#include "apps/launcher/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

#include "apps/launcher/exit_status.hpp"

namespace troupe::internal {
namespace {

constexpr duration tick_length = std::chrono::milliseconds(100);

duration steady_now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace

supervisor::supervisor(std::vector<child_spec> children) : clock_(tick_length, steady_now()) {
  for (child_spec& spec : children)
    children_.push_back({std::move(spec)});
}

supervisor::~supervisor() {
  // Last to first, so that none lives to complain that the leader has gone.
  for (std::size_t child = size(); child-- > 0;)
    kill(child);
  for (const child_state& child : children_) {
    if (child.process != 0)
      ::waitpid(child.process, nullptr, 0);
  }
}

supervision_result supervisor::run(restart_policy& policy) {
  // A parent that ignores SIGCHLD would otherwise have the children reaped behind our back.
  std::signal(SIGCHLD, SIG_DFL);
  for (std::size_t child = 0; child < size(); ++child)
    start(child);
  for (;;) {
    const timespec tick{0, tick_length.count()};
    const int signal = ::sigtimedwait(&signals_, nullptr, &tick);
    clock_.tick(steady_now());
    deaths_.watch(now());
    if (is_stop_signal(signal)) {
      const bool first = stops_.first() == 0;
      const bool impatient = stops_.note(signal);
      if (first || impatient)
        policy.stop(impatient);
    }
    for (std::size_t child = 0; child < size(); ++child)
      reap(child, policy);
    if (auto result = policy.review())
      return std::move(*result);
  }
}

void supervisor::start(std::size_t child) {
  child_state& state = children_[child];
  std::fflush(nullptr);
  const pid_t parent = ::getpid();
  const pid_t forked = ::fork();
  if (forked < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start " + state.spec.name);
  if (forked == 0) {
    ::prctl(PR_SET_PDEATHSIG, state.spec.kill_signal);
    // The parent may have died before that took effect.
    if (::getppid() != parent)
      std::_Exit(1);
    std::_Exit(exit_status_of([&state] { return state.spec.body(state.starts); }));
  }
  state.process = forked;
  ++state.starts;
}

void supervisor::signal_all(int signal) const {
  for (const child_state& child : children_) {
    if (child.process != 0)
      ::kill(child.process, signal);
  }
}

void supervisor::kill(std::size_t child) {
  child_state& state = children_[child];
  if (state.process == 0)
    return;
  state.frozen_since.reset();
  ::kill(state.process, state.spec.kill_signal);
  if (state.spec.kill_signal != SIGKILL)
    ::kill(state.process, SIGCONT);
}

std::string supervisor::describe_signal(std::size_t child, int signal) const {
  return fmt::format("signal {} ({}){}", signal, ::strsignal(signal),
                     children_[child].cause_of_death);
}

std::optional<duration> supervisor::frozen_for(std::size_t child) const {
  const auto& since = children_[child].frozen_since;
  return since ? std::optional{now() - *since} : std::nullopt;
}

duration supervisor::now() const {
  return clock_.read(steady_now());
}

void supervisor::reap(std::size_t child, restart_policy& policy) {
  child_state& state = children_[child];
  int status = 0;
  if (state.process == 0 ||
      ::waitpid(state.process, &status, WNOHANG | WUNTRACED | WCONTINUED) <= 0)
    return;
  state.frozen_since = WIFSTOPPED(status) ? std::optional{now()} : std::nullopt;
  if (!WIFEXITED(status) && !WIFSIGNALED(status))
    return;
  // A rank's supervisor passes on its program's signal as a shell does.
  state.cause_of_death = deaths_.explain(shell_status(status) - stopped_by_signal, now());
  policy.ended(child, {std::exchange(state.process, 0), WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                       shell_status(status)});
}

}  // namespace troupe::internal
