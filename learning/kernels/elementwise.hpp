#pragma once

#include <optional>
#include <span>
#include <string>

#include "config/precision.hpp"

namespace troupe::internal {

/// out = left + right, with IEEE rounding and subnormals kept. `out` may be either input.
void add(std::span<const float> left, std::span<const float> right, std::span<float> out);

void copy(std::span<const float> in, std::span<float> out);

void set_zero(std::span<float> out);

bool all_finite(std::span<const float> values);

/// The first value that is below `least` or above `most`, which a NaN is not.
std::optional<float> first_outside(std::span<const float> values, float least, float most);

/// The instruction set that the kernels chose on this CPU, such as `avx2`. Results depend on it.
std::string instruction_set(precision factors = precision::float32);

}  // namespace troupe::internal
