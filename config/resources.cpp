#include "config/resources.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>

#include "config/units.hpp"

namespace troupe::internal {

allowance<double> usable_cores(const cgroup& group) {
  // One set is too small for a kernel that is built for more than 1,024 CPUs.
  std::array<cpu_set_t, 8> allowed{};
  ::sched_getaffinity(0, sizeof allowed, allowed.data());
  const double cpus = CPU_COUNT_S(sizeof allowed, allowed.data());
  const auto quota = group.cores();
  const bool quota_is_less = quota && quota->value < cpus;
  const double cores = quota_is_less ? quota->value : cpus;
  return {cores, fmt::format("{:g} core{} ({})", cores, cores == 1 ? "" : "s",
                             quota_is_less ? quota->file.string() : "the CPU affinity")};
}

allowance<std::uint64_t> usable_memory(const cgroup& group) {
  const auto installed = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
  const auto limit = group.memory_bytes();
  const bool limit_is_less = limit && limit->value < static_cast<double>(installed);
  const std::uint64_t bytes = limit_is_less ? static_cast<std::uint64_t>(limit->value) : installed;
  return {bytes, fmt::format("{} of memory ({})", format_size(bytes),
                             limit_is_less ? limit->file.string() : "all that the machine has")};
}

quota_watch::quota_watch(cgroup group, time_point now)
    : group_(std::move(group)),
      has_quota_(group_.cores().has_value()),
      last_reading_(now),
      throttled_(group_.throttled_time()) {}

bool quota_watch::is_tight(time_point now) {
  using std::chrono::seconds;
  time_point last = last_reading_;
  if (has_quota_ && now - last >= seconds(1) && last_reading_.compare_exchange_strong(last, now)) {
    // A group that just fills its quota is held back a little, and loses nothing by polling.
    const std::chrono::nanoseconds throttled = group_.throttled_time();
    if (throttled - throttled_.exchange(throttled) > (now - last) / 10)
      tight_until_ = now + seconds(10);
  }
  return now < tight_until_.load();
}

}  // namespace troupe::internal
