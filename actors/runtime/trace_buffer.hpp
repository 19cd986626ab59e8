#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "messages/telemetry.hpp"

namespace troupe::internal {

struct trace_batch {
  std::vector<trace_span> spans;
  /// How many more there were than the buffer holds.
  std::uint64_t lost = 0;
};

/// A node's spans, until they are taken. Any thread may use it.
class trace_buffer {
 public:
  /// Beyond this many, spans are only counted.
  static constexpr std::size_t most_spans = 100'000;

  bool is_on() const { return on_.load(std::memory_order_relaxed); }
  void set_on(bool on) { on_.store(on, std::memory_order_relaxed); }

  void add(trace_span span) {
    const std::lock_guard lock(mutex_);
    if (batch_.spans.size() < most_spans)
      batch_.spans.push_back(std::move(span));
    else
      ++batch_.lost;
  }

  trace_batch take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(batch_, {});
  }

 private:
  std::atomic<bool> on_ = false;
  std::mutex mutex_;
  trace_batch batch_;
};

}  // namespace troupe::internal
