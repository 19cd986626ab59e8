#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>

#include "config/cgroup.hpp"

namespace troupe::internal {

template <class Amount>
struct allowance {
  Amount amount{};
  /// With what sets it, as in `2.0 GiB of memory (/sys/fs/cgroup/memory.max)`.
  std::string description;
};

/// The CPUs that this thread may run on, or the cgroup's quota if that is less.
allowance<double> usable_cores(const cgroup& group = cgroup());

/// The machine's memory, or the cgroup's limit if that is less.
allowance<std::uint64_t> usable_memory(const cgroup& group = cgroup());

/// Tells when a CPU quota runs out. A thread that polls then uses up time that others in the cgroup
/// need, even if it yields, since they are not waiting for its core. Any thread may ask.
class quota_watch {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  quota_watch(cgroup group, time_point now);

  /// Whether the quota has held the group back for a tenth of one of the last ten seconds.
  bool is_tight(time_point now);

 private:
  const cgroup group_;
  const bool has_quota_;
  std::atomic<time_point> last_reading_;
  std::atomic<std::chrono::nanoseconds> throttled_;
  std::atomic<time_point> tight_until_{};
};

}  // namespace troupe::internal
