#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/buffer.hpp"

namespace troupe::internal {

/// Gives each run of `length` values mean 0 and variance 1, and then multiplies by `weight` and
/// adds `bias`. Those have a value for each place in a run, or are empty.
class run_normaliser {
 public:
  /// What `forward` found in one run.
  struct moments {
    float mean;
    float inverse_deviation;
  };

  run_normaliser(std::size_t length, double epsilon) : length_(length), epsilon_(epsilon) {}

  void forward(std::span<const float> in, std::span<const float> weight,
               std::span<const float> bias, std::span<float> out);

  /// These two follow `forward` on the same values, and overwrite their results.
  void input_gradient(std::span<const float> in, std::span<const float> output_gradient,
                      std::span<const float> weight, std::span<float> out);
  void parameter_gradients(std::span<const float> in, std::span<const float> output_gradient,
                           std::span<float> weight_gradient, std::span<float> bias_gradient);

 private:
  std::size_t length_;
  double epsilon_;
  buffer<moments> moments_;
};

}  // namespace troupe::internal
