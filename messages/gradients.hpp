#pragma once

// Dense gradients, in the precision in which they travel.

#include <vector>

#include "config/precision.hpp"
#include "messages/buffer_pool.hpp"

namespace troupe::internal {

inline std::size_t bytes_each(precision format) {
  return format == precision::float32 ? 4 : 2;
}

inline payload part_of(const payload& gradient, precision format, range elements) {
  return gradient.part<std::byte>(
      {elements.first * bytes_each(format), elements.count * bytes_each(format)});
}

/// The sum of the gradients of a subtree of ranks.
struct gradient_share {
  range ranks;
  payload gradient;
};

/// Adds dense gradients along the one fixed tree over ranks, so that the result does not depend on
/// who adds which part. The shares are in rank order, and there is at least one.
payload sum_of(const std::vector<gradient_share>& shares, precision format, buffer_pool& pool);

payload to_bfloat16(const payload& gradient, buffer_pool& pool);

}  // namespace troupe::internal
