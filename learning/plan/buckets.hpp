#pragma once

#include <vector>

#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// Cuts each parameter into runs that the same Workers use, and packs the runs of neighbouring
/// layers into buckets. A layer whose factors are smaller than its gradient gets one of its own.
/// Their slices are still to be cut.
std::vector<bucket> fill_buckets(const graph& model, const partitioned_graph& parts,
                                 const plan_settings& settings);

/// The Servers that own the bucket's slices, ascending and each once.
std::vector<std::uint32_t> servers_of(const plan& layout, std::uint32_t bucket);

}  // namespace troupe::internal
