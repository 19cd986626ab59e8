#pragma once

#include <cstddef>
#include <span>

namespace troupe::internal {

/// Divides each run of `length` values by its Euclidean norm, or by `least_norm` if that is more.
void scale_to_unit_length(std::span<const float> in, std::size_t length, double least_norm,
                          std::span<float> out);

/// A run that is shorter than `least_norm` has no direction, and gets a gradient of 0.
void unit_length_gradient(std::span<const float> in, std::span<const float> output_gradient,
                          std::size_t length, double least_norm, std::span<float> input_gradient);

}  // namespace troupe::internal
