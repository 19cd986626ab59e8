#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/window.hpp"

namespace troupe::internal {

struct average_pooling {
  /// Every window must cover some of the image.
  sliding_window window;
  /// Whether padding counts among the values of a window.
  bool counts_padding = true;
  /// Unless 0, what each sum is divided by in place of that count.
  std::size_t divisor = 0;
};

void average_pool(const average_pooling& pooling, std::span<const float> images,
                  std::span<float> out);

/// Overwrites `input_gradient`.
void average_pool_gradient(const average_pooling& pooling, std::span<const float> output_gradient,
                           std::span<float> input_gradient);

}  // namespace troupe::internal
