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
      .is_cancelled = [self = shared_from_this()] { return self->gives_up(); }};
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
  waits_.try_emplace(std::this_thread::get_id(), wait{{}, now}).first->second.cause = cause;
}

bool store_trouble::gives_up() {
  std::unique_lock lock(mutex_);
  const auto own = waits_.find(std::this_thread::get_id());
  if (own != waits_.end() &&
      std::chrono::steady_clock::now() - own->second.since >= shortest_logged_wait &&
      !std::exchange(has_warned_, true)) {
    const std::string text = own->second.cause;
    lock.unlock();
    log_warning("waiting for the store: {}", text);
  }
  return is_cancelled_;
}

std::string store_trouble::cause() const {
  const std::lock_guard lock(mutex_);
  return waits_.empty() ? "" : waits_.begin()->second.cause;
}

}  // namespace troupe::internal
