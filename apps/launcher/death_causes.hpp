#pragma once

#include <cstdint>
#include <string>

#include "config/cgroup.hpp"
#include "config/section.hpp"

namespace troupe::internal {

/// Tells when a limit is behind the signal that killed a child.
class death_causes {
 public:
  /// Keeps up with the kills in the cgroup, so that an old one explains no later death. Call it
  /// often.
  void watch(duration now);

  /// Words to follow `was killed by signal N (Name)`, or none.
  std::string explain(int signal, duration now);

 private:
  void count_kills(duration now);

  const cgroup group_;
  std::uint64_t kills_ = group_.out_of_memory_kills();
  /// The recent ones among them that have explained no death yet.
  std::uint64_t unexplained_kills_ = 0;
  duration last_count_{};
  duration last_kill_{};
};

}  // namespace troupe::internal
