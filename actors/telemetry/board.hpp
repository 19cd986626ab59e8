#pragma once

#include <functional>
#include <mutex>

#include "actors/telemetry/diagnosis.hpp"
#include "actors/telemetry/view.hpp"
#include "config/cluster.hpp"

namespace troupe::internal {

/// Where a node's Monitor and the Tracker's ledger put what they learn, and where all readers find
/// it. Any thread may use it, and a reader holds it only to copy, so none can hold up an actor.
class telemetry_board {
 public:
  telemetry_board(const cluster_spec& cluster, node_index here);

  /// With its diagnosis.
  cluster_view view() const;

  /// Without curves, and with only the findings of a job that stands still.
  cluster_view view_of_stalls() const;

  /// The node's own newest inspection, or another node's.
  void pin(node_index node, node_report report);

  void name_run(std::string id);

  /// On the Tracker's node. `checkpoint_age` counts on from the last change of `checkpoint_step`.
  void change_job(const std::function<void(job_view&)>& change);

 private:
  using clock = std::chrono::steady_clock;

  struct pinned_report {
    std::shared_ptr<const node_report> report;
    clock::time_point when;
  };

  cluster_view copy(bool with_curves) const;
  node_view node_as_seen(node_index node, clock::time_point now) const;

  const stall_limits limits_;
  mutable std::mutex mutex_;
  cluster_view frame_;
  job_view job_;
  clock::time_point checkpointed_;
  std::vector<pinned_report> reports_;
};

}  // namespace troupe::internal
