#pragma once

// How a job makes a run its own where no one process can lock it: in an object store, or in a
// folder that any of several nodes may be the first to reach.

#include "learning/storage/run_label.hpp"

namespace troupe::internal {

/// Writes the label unless the run has one, and returns whether it did. It refuses a place that
/// holds another job, or files that are somebody else's.
bool label_once(const run_place& run, const run_label& label);

/// The place as a start with `--fresh` sees it. In a folder, `run_lock` sets the earlier run aside.
run_place place_to_start_over(const run_place& run);

/// Whether a Tracker holds the lease and renews it. For one that does not, it waits as long as that
/// Tracker's own nodes would.
bool has_live_tracker(const run_place& run);

/// Refuses a run with a live Tracker. The lease of a dead one is released, so that nobody waits for
/// it again.
void require_no_live_tracker(const run_place& run);

}  // namespace troupe::internal
