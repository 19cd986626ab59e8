#include "learning/kernels/moving_average.hpp"

#include <cstddef>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED bool move_run_towards(float share, std::size_t count,
                                        const float* __restrict targets,
                                        const float* __restrict values,
                                        float* __restrict next_values) {
  finite_check check;
  for (std::size_t index = 0; index < count; ++index) {
    next_values[index] = values[index] + share * (targets[index] - values[index]);
    check.see(next_values[index]);
  }
  return check.passed();
}

}  // namespace

bool move_towards(std::span<const float> targets, float share, const float* values,
                  float* next_values) {
  return move_run_towards(share, targets.size(), targets.data(), values, next_values);
}

}  // namespace troupe::internal
