#pragma once

#include <span>

namespace troupe::internal {

/// out = left × right, element by element. `out` may be either input.
void multiply_elements(std::span<const float> left, std::span<const float> right,
                       std::span<float> out);

/// out = left × right + addend, likewise.
void multiply_and_add(std::span<const float> left, std::span<const float> right,
                      std::span<const float> addend, std::span<float> out);

}  // namespace troupe::internal
