#pragma once

#include <map>
#include <string>

#include "config/section.hpp"

namespace troupe::internal {

/// Counts the time for which this process was ready to run, and had no core.
class core_wait {
 public:
  /// Adds the longest that any one thread has waited since the last call, so it never outruns the
  /// clock by much. It stays 0 where the kernel keeps no such count.
  duration total();

 private:
  /// By thread.
  std::map<std::string, duration> waited_;
  duration total_{};
};

}  // namespace troupe::internal
