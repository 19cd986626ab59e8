#pragma once

#include <span>

namespace troupe::internal {

/// next_values = values + share × (targets - values). The three are equally long, and do not
/// overlap. Returns whether all results are finite.
bool move_towards(std::span<const float> targets, float share, const float* values,
                  float* next_values);

}  // namespace troupe::internal
