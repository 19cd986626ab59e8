#include "library/ranks/runtime.hpp"

#include "actors/runtime/signals_blocked.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {

runtime::runtime() {
  const signals_blocked mask;
  try {
    system_ = std::make_unique<node_system>();
    threads_ = std::make_unique<thread_executors>();
  } catch (const std::exception& cause) {
    throw failure("cannot start Troupe's threads: {}", explained(cause).what());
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
