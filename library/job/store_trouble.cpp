#include "library/job/store_trouble.hpp"

#include <algorithm>
#include <utility>

#include "actors/runtime/log.hpp"

namespace troupe::internal {
namespace {

/// S3 fails a request now and then, and the next attempt succeeds.
constexpr auto shortest_logged_wait = std::chrono::seconds(1);

}  // namespace

patience store_trouble::patience_for(duration longest) {
  return {
      .retry_for = std::chrono::ceil<std::chrono::milliseconds>(
          std::min<duration>(longest, patience::forever)),
      .on_trouble = [self = shared_from_this()](const std::string& cause) { self->note(cause); },
      .is_cancelled = [self = shared_from_this()] { return self->is_cancelled_.load(); }};
}

void store_trouble::note(const std::string& cause) {
  const auto now = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  if (cause.empty()) {
    waits_.erase(std::this_thread::get_id());
    const bool is_back = waits_.empty() && std::exchange(has_warned_, false);
    lock.unlock();
    if (is_back)
      log_info("the store answers again");
    return;
  }
  wait& own = waits_.try_emplace(std::this_thread::get_id(), wait{{}, now}).first->second;
  own.cause = cause;
  const bool warns = now - own.since >= shortest_logged_wait && !std::exchange(has_warned_, true);
  lock.unlock();
  if (warns)
    log_warning("waiting for the store: {}", cause);
}

std::string store_trouble::cause() const {
  const std::lock_guard lock(mutex_);
  return waits_.empty() ? "" : waits_.begin()->second.cause;
}

}  // namespace troupe::internal
