#pragma once

#include <vector>

#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// Cuts each parameter into runs that the same Workers use, and packs the runs of neighbouring
/// layers into buckets. Their slices are still to be cut.
std::vector<bucket> fill_buckets(const graph& model, const partitioned_graph& parts,
                                 const plan_settings& settings);

}  // namespace troupe::internal
