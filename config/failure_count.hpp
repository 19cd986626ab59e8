#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace troupe::internal {

/// What `max_restarts` limits: the failures since the last new checkpoint. A job that makes
/// progress between its failures may have any number of them.
class failure_count {
 public:
  /// Counts a failure, and returns the count. `checkpoint` is the step of the newest, if any.
  std::uint32_t add(std::optional<std::uint64_t> checkpoint) {
    if (std::exchange(checkpoint_, checkpoint) < checkpoint)
      count_ = 0;
    return ++count_;
  }

 private:
  std::optional<std::uint64_t> checkpoint_;
  std::uint32_t count_ = 0;
};

}  // namespace troupe::internal
