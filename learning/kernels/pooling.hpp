#pragma once

#include <cstdint>
#include <span>

#include "learning/kernels/window.hpp"

namespace troupe::internal {

/// Writes the largest value of each window and channel, and in `winners` the pixel that it came
/// from. As in PyTorch, the first of equal values wins, and a NaN beats any number. Every window
/// must cover some of the image. With `rectifies`, both this and its gradient act as if the images
/// had been through `relu`.
void max_pool(const sliding_window& window, std::span<const float> images, std::span<float> out,
              std::span<std::uint32_t> winners, bool rectifies);

/// Overwrites `input_gradient`, sending each output's gradient to its winner.
void max_pool_gradient(const sliding_window& window, std::span<const std::uint32_t> winners,
                       std::span<const float> output_gradient, std::span<float> input_gradient);

}  // namespace troupe::internal
