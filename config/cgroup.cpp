#include "config/cgroup.hpp"

#include <fstream>
#include <sstream>

namespace troupe::internal {
namespace {

using folder_list = std::vector<std::filesystem::path>;

struct cgroup_mount {
  /// The group that appears at `place`. In a container it is seldom the hierarchy's root.
  std::filesystem::path root;
  std::filesystem::path place;
  /// With a comma on either side of each. Version 2 has only the one without a name.
  std::string controllers;
};

/// mountinfo writes a space as \040.
std::string without_octal_escapes(std::string text) {
  for (std::size_t at = text.find('\\'); at != std::string::npos && at + 4 <= text.size();
       at = text.find('\\', at + 1))
    text.replace(at, 4, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
  return text;
}

std::vector<cgroup_mount> read_cgroup_mounts(const std::filesystem::path& file) {
  std::vector<cgroup_mount> mounts;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::string skipped;
    std::string root;
    std::string place;
    std::string type;
    std::istringstream(line) >> skipped >> skipped >> skipped >> root >> place;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> skipped >> type;
    if (type == "cgroup" || type == "cgroup2")
      mounts.push_back({without_octal_escapes(root), without_octal_escapes(place),
                        type == "cgroup" ? "," + line.substr(line.rfind(' ') + 1) + "," : ",,"});
  }
  return mounts;
}

folder_list folders_up_from(const std::filesystem::path& group, const std::string& controller,
                            const std::vector<cgroup_mount>& mounts) {
  for (const cgroup_mount& mount : mounts) {
    const std::filesystem::path below = group.lexically_relative(mount.root);
    if (mount.controllers.find("," + controller + ",") == std::string::npos || below.empty() ||
        *below.begin() == "..")
      continue;
    folder_list folders{mount.place};
    for (const std::filesystem::path& name : below) {
      if (name != ".")
        folders.insert(folders.begin(), folders.front() / name);
    }
    return folders;
  }
  return {};
}

/// For no limit, version 2 writes "max", and version 1 writes -1 or nearly 2^63.
std::optional<double> read_plain_limit(const std::filesystem::path& file) {
  constexpr double endless = 1e18;
  std::ifstream text(file);
  double value = 0;
  return text >> value && value >= 0 && value < endless ? std::optional{value} : std::nullopt;
}

/// Version 2 has the period after the quota, and version 1 in a file of its own.
std::optional<double> read_quota_in_cores(const std::filesystem::path& file) {
  std::ifstream text(file);
  double quota = 0;
  double period = 0;
  if (!(text >> quota) || quota <= 0)
    return std::nullopt;
  if (!(text >> period))
    std::ifstream(file.parent_path() / "cpu.cfs_period_us") >> period;
  return period > 0 ? std::optional{quota / period} : std::nullopt;
}

std::optional<cgroup_limit> lowest_limit(
    const folder_list& folders, std::initializer_list<const char*> names,
    std::optional<double> (*read)(const std::filesystem::path&)) {
  std::optional<cgroup_limit> lowest;
  for (const std::filesystem::path& folder : folders) {
    for (const char* const name : names) {
      if (const auto value = read(folder / name); value && (!lowest || *value < lowest->value))
        lowest = {*value, folder / name};
    }
  }
  return lowest;
}

/// From a file with a name and a number on each line.
std::optional<std::uint64_t> read_counter(const std::filesystem::path& file,
                                          std::string_view wanted) {
  std::ifstream lines(file);
  std::string name;
  for (std::uint64_t count = 0; lines >> name >> count;) {
    if (name == wanted)
      return count;
  }
  return std::nullopt;
}

}  // namespace

cgroup::cgroup(const std::filesystem::path& process) {
  const std::vector<cgroup_mount> mounts = read_cgroup_mounts(process / "mountinfo");
  std::ifstream lines(process / "cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    std::istringstream names(controllers + ",");
    for (std::string name; std::getline(names, name, ',');)
      folders_[name] = folders_up_from(group, name, mounts);
  }
}

const folder_list& cgroup::folders_of(const std::string& controller) const {
  return folders_.at(folders_.contains(controller) ? controller : "");
}

std::optional<cgroup_limit> cgroup::cores() const {
  return lowest_limit(folders_of("cpu"), {"cpu.max", "cpu.cfs_quota_us"}, read_quota_in_cores);
}

std::optional<cgroup_limit> cgroup::memory_bytes() const {
  return lowest_limit(folders_of("memory"), {"memory.max", "memory.limit_in_bytes"},
                      read_plain_limit);
}

std::optional<cgroup_limit> cgroup::processes() const {
  return lowest_limit(folders_of("pids"), {"pids.max"}, read_plain_limit);
}

std::chrono::nanoseconds cgroup::throttled_time() const {
  // Each group counts only what its own quota did.
  std::chrono::nanoseconds sum{};
  for (const std::filesystem::path& folder : folders_of("cpu")) {
    const std::filesystem::path file = folder / "cpu.stat";
    sum += std::chrono::microseconds(read_counter(file, "throttled_usec").value_or(0)) +
           std::chrono::nanoseconds(read_counter(file, "throttled_time").value_or(0));
  }
  return sum;
}

std::uint64_t cgroup::out_of_memory_kills() const {
  // In version 2, a group without the memory controller is counted by its nearest ancestor with it.
  for (const std::filesystem::path& folder : folders_of("memory")) {
    for (const char* const name : {"memory.events", "memory.oom_control"}) {
      if (const auto kills = read_counter(folder / name, "oom_kill"))
        return *kills;
    }
  }
  return 0;
}

}  // namespace troupe::internal
