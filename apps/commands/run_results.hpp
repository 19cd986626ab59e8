#pragma once

#include "library/job/node_setup.hpp"

namespace troupe::internal {

/// What `troupe run` says of its run's summary, before it exits with `status`.
void print_results(const run_place& out, int status);

/// If the job is, says so and prints its results.
bool already_finished(const node_setup& setup);

}  // namespace troupe::internal
