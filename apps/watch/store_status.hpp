#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "apps/watch/run_statuses.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {

/// Gets the status of a run in an object store, and writes nothing there. No lock shows that such a
/// job is alive, so unless a node answers, it watches whether the Tracker renews its lease.
class store_watcher {
 public:
  /// One that `follows` is asked again and again, and so never waits long for a renewal.
  store_watcher(const std::string& location, bool follows);

  /// Throws `bad_input` if there is no run, or no access to it.
  job_status poll();

 private:
  using clock = std::chrono::steady_clock;

  job_status read();
  job_status from_record() const;
  job_status without_store(const std::string& cause);
  void read_record();
  void list_nodes();
  std::optional<job_status> ask_listed_nodes();
  void await_renewal();

  const tracker_lease& lease() const { return record_.content.lease; }
  bool has_ended() const { return lease().term == 0 || !lease().ending.empty(); }
  bool has_lapsed() const;
  std::string last_report() const;

  const run_place run_;
  const bool follows_;
  run_statuses statuses_;
  seen_record record_;
  /// When the record was first seen as it is now, and whether it was seen otherwise before.
  clock::time_point unchanged_since_;
  bool was_renewed_ = false;
  /// These outlast an outage of the store.
  loose::value listed_;
  std::vector<node_query> nodes_;
};

}  // namespace troupe::internal
