#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace troupe::internal {

struct cgroup_limit {
  double value = 0;
  /// The file that sets it.
  std::filesystem::path file;
};

/// The control groups of a process, of version 1, version 2 or both. A limit is the lowest that its
/// own group or a visible ancestor sets, as it stands at the call. What cannot be read sets none.
class cgroup {
 public:
  explicit cgroup(const std::filesystem::path& process = "/proc/self");

  /// The CPU quota, in cores.
  std::optional<cgroup_limit> cores() const;
  std::optional<cgroup_limit> memory_bytes() const;
  /// Threads count as processes.
  std::optional<cgroup_limit> processes() const;

  /// For how long quotas have kept the group from running, summed over the CPUs.
  std::chrono::nanoseconds throttled_time() const;

  /// How many of its processes the kernel has killed for want of memory.
  std::uint64_t out_of_memory_kills() const;

 private:
  /// The process's own folder comes first, and then its ancestors.
  const std::vector<std::filesystem::path>& folders_of(const std::string& controller) const;

  /// Version 2 has one hierarchy for all controllers, which is listed under "".
  std::map<std::string, std::vector<std::filesystem::path>> folders_{{"", {}}};
};

}  // namespace troupe::internal
