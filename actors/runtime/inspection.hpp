#pragma once

#include <functional>
#include <mutex>

#include "messages/membership.hpp"
#include "messages/telemetry.hpp"

namespace troupe::internal {

/// Collects one report of a node. Its actors and links each hold a reference until they have added
/// their part, or have ended without; the last to release it calls `done`.
class inspection {
 public:
  inspection(placement actors, std::function<void(node_report)> done)
      : placement_(std::move(actors)), done_(std::move(done)) {}
  inspection(const inspection&) = delete;
  inspection& operator=(const inspection&) = delete;
  ~inspection();

  void add(actor_report actor);
  void add(std::vector<link_report> links);

 private:
  void add_credits(link_report& link) const;

  const placement placement_;
  const std::function<void(node_report)> done_;
  std::mutex mutex_;
  node_report report_;
};

}  // namespace troupe::internal
