#pragma once

#include <span>

namespace troupe::internal {

/// A smooth function of one value.
struct activation_curve {
  enum class form { sigmoid, tanh, gelu, gelu_by_tanh };

  form kind = form::sigmoid;
  /// For `tanh`, which is scale × tanh(slope × x).
  float scale = 1;
  float slope = 1;

  /// Whether the gradient follows from the output. Otherwise it needs the input.
  bool has_gradient_from_output() const { return kind == form::sigmoid || kind == form::tanh; }
};

/// What is not finite stays so, so that the layer that made it can be named. `out` may be `in`.
void apply_curve(const activation_curve& function, std::span<const float> in, std::span<float> out);

/// `points` are the outputs or the inputs, as the curve says. The gradients may be the same memory.
void curve_gradient(const activation_curve& function, std::span<const float> points,
                    std::span<const float> output_gradient, std::span<float> input_gradient);

}  // namespace troupe::internal
