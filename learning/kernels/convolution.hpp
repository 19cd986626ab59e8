#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "config/precision.hpp"
#include "learning/kernels/window.hpp"

namespace troupe::internal {

/// A two-dimensional convolution of one or more images, and the memory that it works in. Images
/// are channels-last, and weights are [out, in, height, width]. Every result is overwritten.
/// For one thread at a time, always with the same number of kernel threads.
class convolution {
 public:
  virtual ~convolution() = default;

  /// Only the direct convolution gains from bfloat16, and the others keep to float32.
  virtual void multiply_in(precision /*factors*/) {}

  /// `bias` is empty if the convolution has none.
  virtual void forward(std::span<const float> images, std::span<const float> weights,
                       std::span<const float> bias, std::span<float> out) = 0;

  virtual void input_gradient(std::span<const float> output_gradient,
                              std::span<const float> weights, std::span<float> out) = 0;

  virtual void parameter_gradients(std::span<const float> images,
                                   std::span<const float> output_gradient,
                                   std::span<float> weight_gradient,
                                   std::span<float> bias_gradient) = 0;
};

struct convolution_spec {
  sliding_window window;
  std::size_t output_channels = 1;
  bool has_bias = true;
};

/// Prepares nothing and starts no thread until the convolution is first used.
std::unique_ptr<convolution> make_convolution(const convolution_spec& spec);

}  // namespace troupe::internal
