#include "learning/optimizers/step_factors.hpp"

#include "learning/base/vectorised.hpp"

namespace troupe::internal {

TROUPE_VECTORISED bool clip_gradient(const step_factors& step, std::span<const float> gradient,
                                     float* out) {
  const float scale = step.gradient_scale;
  const float limit = step.gradient_limit;
  finite_check check;
  for (const float element : gradient)
    check.see(element);
#pragma omp simd
  for (std::size_t index = 0; index < gradient.size(); ++index) {
    const float scaled = gradient[index] * scale;
    const float capped = scaled < limit ? scaled : limit;
    out[index] = capped > -limit ? capped : -limit;
  }
  return check.passed();
}

}  // namespace troupe::internal
