#pragma once

#include <map>
#include <mutex>

#include "actors/runtime/node.hpp"

namespace troupe::internal {

/// Adds up, by role, the records of the actors that have ended on the nodes that it watches.
class record_totals final : public node_watcher {
 public:
  std::map<role, actor_record> totals() const {
    const std::lock_guard lock(mutex_);
    return totals_;
  }

 private:
  void placed(node_index /*here*/, const placement& /*actors*/) override {}
  void spawned(node& /*home*/, actor_address /*address*/,
               std::shared_ptr<actor_logic> /*logic*/) override {}
  void acted(actor_address /*address*/, const actor_logic& /*logic*/,
             const actor_record& /*record*/) override {}

  void ended(actor_address address, const actor_logic& /*logic*/,
             const actor_record& record) override {
    const std::lock_guard lock(mutex_);
    totals_[address.kind].handled += record.handled;
    totals_[address.kind].dropped += record.dropped;
  }

  mutable std::mutex mutex_;
  std::map<role, actor_record> totals_;
};

}  // namespace troupe::internal
