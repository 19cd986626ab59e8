#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

namespace troupe::internal {

/// What a supervisor sends its children when the whole job is to stop. A child that was stopped
/// with the whole job exits as if by this signal.
inline constexpr int stop_job_signal = SIGUSR1;

/// Blocks signals in this thread and in all that it starts or forks, so that they can be waited
/// for.
inline sigset_t block_signals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals)
    sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return set;
}

/// Whether the signal asks for an orderly stop: Ctrl-C, a supervisor, or a terminal that closes.
inline bool is_stop_signal(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
}

/// As `block_signals`, for the stop signals and `others`. Under `nohup`, SIGHUP stays ignored.
inline sigset_t block_stop_signals(std::initializer_list<int> others = {}) {
  sigset_t set = block_signals(others);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  struct sigaction on_hangup {};
  ::sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN)
    sigaddset(&set, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return set;
}

/// Tells a user's second Ctrl-C from one signal that arrives twice, as when it is sent both to a
/// process and to its group.
class stop_signals {
 public:
  /// Returns whether this is an impatient repeat. A closing terminal and its shell may each send
  /// SIGHUP, so that never is.
  bool note(int signal) {
    const auto now = std::chrono::steady_clock::now();
    if (first_ == 0) {
      first_ = signal;
      first_at_ = now;
    }
    return signal != SIGHUP && now - first_at_ > std::chrono::milliseconds(500);
  }

  /// 0 if there was none.
  int first() const { return first_; }

 private:
  int first_ = 0;
  std::chrono::steady_clock::time_point first_at_;
};

}  // namespace troupe::internal
