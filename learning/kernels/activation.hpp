#pragma once

#include <span>

namespace troupe::internal {

[[gnu::always_inline]] inline float rectified(float value) {
  // Zero for a finite value. For any other it is NaN, which fails the comparison.
  const float floor = value * 0.0F;
  return value < floor ? floor : value;
}

/// out = max(in, 0), except that NaN and both infinities pass unchanged, so that the layer that
/// made one can still be named. `out` may be `in`.
void relu(std::span<const float> in, std::span<float> out);

/// The gradient of `relu`'s input, from its output. The two gradients may be the same memory.
void relu_gradient(std::span<const float> output, std::span<const float> output_gradient,
                   std::span<float> input_gradient);

/// Writes the probabilities of one row of `logits`, and returns log(sum(exp(logits))).
double softmax(std::span<const float> logits, std::span<float> probabilities);

}  // namespace troupe::internal
