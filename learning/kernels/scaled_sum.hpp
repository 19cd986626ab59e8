#pragma once

#include <span>

namespace troupe::internal {

/// out = left + scale × right. `out` may be either input.
void add_scaled(std::span<const float> left, std::span<const float> right, float scale,
                std::span<float> out);

}  // namespace troupe::internal
