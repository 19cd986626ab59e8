#pragma once

#include <span>

namespace troupe::internal {

/// out = left + scale × right.
void add_scaled(std::span<const float> left, std::span<const float> right, float scale,
                std::span<float> out);

}  // namespace troupe::internal
