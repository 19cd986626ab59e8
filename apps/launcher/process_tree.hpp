#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

namespace troupe::internal {

/// Who is whose child, as /proc shows at one moment.
class process_tree {
 public:
  struct member {
    pid_t process = 0;
    /// By a signal, and not by a debugger.
    bool frozen = false;
  };

  process_tree();

  /// Parents come before their children.
  std::vector<member> descendants(pid_t ancestor) const;

 private:
  std::multimap<pid_t, member> by_parent_;
};

}  // namespace troupe::internal
