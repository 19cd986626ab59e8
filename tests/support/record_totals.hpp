#pragma once

#include <map>
#include <mutex>

#include "actors/runtime/node.hpp"

namespace troupe::internal {

/// Adds up, by role, the records of the logics that have ended on the nodes that have its sink.
class record_totals : public std::enable_shared_from_this<record_totals> {
 public:
  std::map<role, actor_record> totals() const {
    const std::lock_guard lock(mutex_);
    return totals_;
  }

  record_sink sink() {
    return [this, kept = shared_from_this()](actor_address address, const actor_record& record) {
      const std::lock_guard lock(mutex_);
      totals_[address.kind].handled += record.handled;
      totals_[address.kind].dropped += record.dropped;
    };
  }

 private:
  mutable std::mutex mutex_;
  std::map<role, actor_record> totals_;
};

}  // namespace troupe::internal
