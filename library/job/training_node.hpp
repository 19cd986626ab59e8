#pragma once

// Puts a training job on a node, whatever runs its actors and carries its bytes.

#include <filesystem>
#include <functional>
#include <memory>

#include "actors/monitor/telemetry_cache.hpp"
#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/node.hpp"
#include "learning/job/prepared_job.hpp"

namespace troupe::internal {

struct node_setup {
  std::shared_ptr<const prepared_job> job;
  /// The run's folder. It must be locked and labelled before the Tracker's node starts.
  std::filesystem::path out;
  node_index index = 0;
  /// Where the others reach this node, and where it reaches the Tracker.
  address advertised;
  address tracker;
  /// Required if the job has `cluster.tls`.
  std::optional<tls_context> tls;
  /// Where the node's Monitor puts what it learns. Without one, there is no Monitor.
  std::shared_ptr<telemetry_cache> cache;
  /// Where the node serves that, such as `http://127.0.0.1:4000`; empty if nowhere.
  std::string telemetry_url;
};

/// Scans the data, and fills in what all of a job's nodes share. Unless `fresh`, it refuses a
/// folder that holds another job, and keeps the settings that decide the bits of the one there.
node_setup prepare_nodes(job description, const std::filesystem::path& out, bool fresh);

/// Told how the node's part ended, and whether the Tracker said so.
using end_handler = std::function<void(const message::shut_down&, bool from_tracker)>;

/// `incarnation` must differ from that of any other process that has run this node.
link_settings training_links(const node_setup& setup, const std::shared_ptr<node>& home,
                             std::uint64_t incarnation);

/// Spawns the Tracker, if it belongs here, and the Trainer, which does the rest.
void start_training(const node_setup& setup, node& home, executors& threads, end_handler on_end);

/// Asks for a checkpoint, after which the whole job stops, or only this node leaves it.
void request_stop(node& home, bool whole_job);

}  // namespace troupe::internal
