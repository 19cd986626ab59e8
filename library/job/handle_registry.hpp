#pragma once

#include <caf/actor.hpp>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "library/job/local_nodes.hpp"

namespace troupe::internal {

/// Which handles the program has spawned, and whether it has started the job. Any thread may use
/// it.
class handle_registry {
 public:
  explicit handle_registry(local_nodes& nodes) : nodes_(nodes) {}

  local_nodes& nodes() const { return nodes_; }

  /// `spawn` makes the handle's actor.
  caf::actor add(actor_address address, const std::function<caf::actor()>& spawn);

  /// The handle has ended, so the local nodes leave the job.
  void remove(actor_address address);

  /// Refuses to start twice, or before every handle is there.
  void start();
  void require_started();

  /// Calls `end` for each handle, and blocks until all are removed.
  void end_all(const std::function<void(const caf::actor&)>& end);

 private:
  bool all_present() const { return present_.size() == nodes_.actors().size(); }
  std::string list_actors(bool only_missing) const;

  local_nodes& nodes_;
  std::mutex starting_;
  std::mutex mutex_;
  std::condition_variable removed_;
  std::map<actor_address, caf::actor> present_;
  bool started_ = false;
};

}  // namespace troupe::internal
