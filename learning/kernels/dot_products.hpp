#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/product_tiles.hpp"

namespace troupe::internal {

/// left × rightᵀ, where both have rows of `depth`. It is for results too thin to fill a tile, such
/// as one row's or one unit's. An element's bits depend on its own two rows alone.
void dot_products(std::span<const float> left, std::span<const float> right, std::size_t depth,
                  const product_target& target);

}  // namespace troupe::internal
