#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "apps/launcher/supervisor.hpp"

namespace troupe::internal {

struct node_supervision {
  /// The first leads: when it exits, the job is over.
  std::vector<child_spec> children;
  std::uint32_t max_restarts = 0;
  /// The others can do without a frozen child, but not without the leader: after this long it is
  /// killed and restarted.
  duration longest_leader_freeze{};
  /// Whether the leader has put the job's failure on record. Its children may not all have gone
  /// yet, but a restart could only undo that record.
  std::function<bool()> has_failed;
  /// The step of the job's newest checkpoint. Restarts count from the last new one.
  std::function<std::optional<std::uint64_t>()> newest_checkpoint;
};

/// Runs a job's nodes, and restarts those that a signal ends. A stop signal to this process
/// sends them all `stop_job_signal`. The result has a cause if the leader did not end the job.
supervision_result supervise_nodes(const node_supervision& plan);

}  // namespace troupe::internal
