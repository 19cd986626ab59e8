#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "messages/telemetry.hpp"

namespace troupe::internal {

/// A node's spans, until its Monitor takes them. Any thread may use it.
class trace_buffer {
 public:
  /// Beyond this many, spans are only counted.
  static constexpr std::size_t most_spans = 100'000;

  bool is_on() const { return on_.load(std::memory_order_relaxed); }
  void turn(bool on) { on_.store(on, std::memory_order_relaxed); }

  void add(trace_span span) {
    const std::lock_guard lock(mutex_);
    if (spans_.size() < most_spans)
      spans_.push_back(std::move(span));
    else
      ++lost_;
  }

  void take_into(message::node_news& news) {
    const std::lock_guard lock(mutex_);
    news.spans = std::exchange(spans_, {});
    news.spans_lost = std::exchange(lost_, 0);
  }

 private:
  std::atomic<bool> on_ = false;
  std::mutex mutex_;
  std::vector<trace_span> spans_;
  std::uint64_t lost_ = 0;
};

}  // namespace troupe::internal
