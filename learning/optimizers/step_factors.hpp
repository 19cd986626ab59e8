#pragma once

#include <limits>
#include <span>

namespace troupe::internal {

/// What is the same for all parameters and tables in one step.
struct step_factors {
  /// From the schedule.
  double rate_scale = 1;
  /// From clipping by the global norm. It applies before the gradient is clipped by value.
  float gradient_scale = 1;
  /// From clipping by value.
  float gradient_limit = std::numeric_limits<float>::infinity();

  bool clips() const {
    return gradient_scale != 1 || gradient_limit != std::numeric_limits<float>::infinity();
  }
};

/// Scales and limits a gradient. `out` may be the gradient itself. Returns whether it was finite,
/// which the result no longer shows.
bool clip_gradient(const step_factors& step, std::span<const float> gradient, float* out);

}  // namespace troupe::internal
