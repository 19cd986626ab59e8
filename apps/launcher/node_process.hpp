#pragma once

#include "actors/runtime/links/listener.hpp"
#include "library/job/node_setup.hpp"
#include "library/telemetry/port.hpp"

namespace troupe::internal {

/// Runs a node as this process's whole purpose, and returns the exit status. The node's threads are
/// left running, so the caller must end with `_Exit`: nothing that a lost peer or a stuck disk does
/// can then hold up the exit.
///
/// SIGINT, SIGTERM and SIGHUP take only this node away. Under a launcher, `stop_job_signal` stops
/// the whole job, and only the first node prints the job's failure. `was_tracker`, if given, is
/// told whether the node had the Tracker at its end.
int run_node_process(const node_setup& setup, listener socket,
                     std::optional<telemetry_port> telemetry, bool launched,
                     bool* was_tracker = nullptr);

}  // namespace troupe::internal
