#include "actors/monitor/core_wait.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace troupe::internal {

duration core_wait::total() {
  std::map<std::string, duration> waited;
  duration longest{};
  std::error_code problem;
  for (std::filesystem::directory_iterator thread("/proc/self/task", problem), end; thread != end;
       thread.increment(problem)) {
    std::int64_t running_nanoseconds = 0;
    std::int64_t queued_nanoseconds = 0;
    if (!(std::ifstream(thread->path() / "schedstat") >> running_nanoseconds >> queued_nanoseconds))
      continue;
    const std::string id = thread->path().filename();
    const duration queued = waited[id] = std::chrono::nanoseconds(queued_nanoseconds);
    if (const auto earlier = waited_.find(id); earlier != waited_.end())
      longest = std::max(longest, queued - earlier->second);
  }
  waited_ = std::move(waited);
  return total_ += longest;
}

}  // namespace troupe::internal
