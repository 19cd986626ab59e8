#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "config/section.hpp"
#include "learning/store/patience.hpp"

namespace troupe::internal {

/// Why a node's threads are waiting for the run's store, for its log and its status. Any thread may
/// call.
class store_trouble : public std::enable_shared_from_this<store_trouble> {
 public:
  /// Calls with this patience report here.
  patience patience_for(duration longest);

  /// Empty unless a call is waiting.
  std::string cause() const;

  /// Ends every wait, now and later.
  void cancel() { is_cancelled_ = true; }

 private:
  struct wait {
    std::string cause;
    std::chrono::steady_clock::time_point since;
  };

  void note(const std::string& cause);

  /// Asked throughout a wait, so it is also where a long one is logged.
  bool gives_up();

  std::atomic<bool> is_cancelled_ = false;
  mutable std::mutex mutex_;
  std::map<std::thread::id, wait> waits_;
  bool has_warned_ = false;
};

}  // namespace troupe::internal
