#include "actors/world/runtime.hpp"

#include <csignal>
#include <system_error>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// Threads that start meanwhile inherit the mask.
class signals_blocked {
 public:
  signals_blocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own_doing : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF})
      sigdelset(&blocked, own_doing);
    pthread_sigmask(SIG_BLOCK, &blocked, &earlier_);
  }
  signals_blocked(const signals_blocked&) = delete;
  signals_blocked& operator=(const signals_blocked&) = delete;
  ~signals_blocked() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

}  // namespace

runtime::runtime() {
  const signals_blocked mask;
  try {
    system_ = std::make_unique<node_system>();
    threads_ = std::make_unique<thread_executors>();
  } catch (const std::system_error& cause) {
    throw failure("cannot start Troupe's threads: {}; check the limits on processes and memory",
                  cause.what());
  }
}

bool runtime::turn_until(const std::function<bool()>& ready) {
  shared_loop& loop = *system_->loop();
  if (!attending_.exchange(true))
    loop.attend();
  if (!loop.turn_until(ready))
    return false;
  // What the call made last must leave before the caller goes off to compute.
  loop.turn_while_busy();
  return true;
}

void runtime::hand_back() {
  if (attending_.exchange(false))
    system_->loop()->leave();
}

}  // namespace troupe::internal
