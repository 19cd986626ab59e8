#pragma once

#include <cstddef>
#include <span>

namespace troupe::internal {

/// Turns each run of `length` values into probabilities.
void softmax_each(std::span<const float> in, std::size_t length, std::span<float> out);

void softmax_gradient(std::span<const float> output, std::span<const float> output_gradient,
                      std::size_t length, std::span<float> input_gradient);

}  // namespace troupe::internal
