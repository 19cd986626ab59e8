#pragma once

// The actors that a node has for as long as it runs: its Trainer and its Monitor.
// Nothing here depends on what runs them, so the simulation uses it too.

#include <functional>

#include "actors/runtime/node.hpp"
#include "library/job/node_setup.hpp"

namespace troupe::internal {

/// Told how the node's part ended, and whether the Tracker said so.
using end_handler = std::function<void(const message::shut_down&, bool from_tracker)>;

/// Spawns them. The Trainer does the rest, and spawns the Tracker if it wins the lease.
void start_training(const node_setup& setup, node& home, executors& threads, end_handler on_end);

/// Asks for a checkpoint, after which the whole job stops, or only this node leaves it.
void request_stop(node& home, bool whole_job);

}  // namespace troupe::internal
