#include "library/ranks/rank_threads.hpp"

#include "actors/runtime/signals_blocked.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {

rank_threads::rank_threads() {
  const signals_blocked mask;
  try {
    system_ = std::make_unique<node_system>();
    threads_ = std::make_unique<thread_executors>();
  } catch (const std::exception& cause) {
    throw failure("cannot start Troupe's threads: {}", explained(cause).what());
  }
}

bool rank_threads::turn_until(const std::function<bool()>& ready) {
  shared_loop& loop = *system_->loop();
  if (!polling_.exchange(true))
    loop.begin_polling();
  if (!loop.turn_until(ready))
    return false;
  // What the call made last must leave before the caller goes off to compute.
  if (loop.has_work())
    loop.turn_while_busy();
  return true;
}

void rank_threads::end_polling() {
  if (polling_.exchange(false))
    system_->loop()->end_polling();
}

}  // namespace troupe::internal
