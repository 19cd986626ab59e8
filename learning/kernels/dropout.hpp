#pragma once

#include <cstddef>
#include <span>

#include "learning/base/random.hpp"

namespace troupe::internal {

/// Which elements of some rows are dropped. That depends on `random`, the row's place in its batch
/// and the element's place in its row alone.
struct dropout_mask {
  double probability = 0;
  random_stream random{0, ""};
  std::size_t first_row = 0;
  std::size_t row_size = 1;
};

/// Zeroes what the mask drops, and divides the rest by the probability of being kept.
void apply_dropout(const dropout_mask& mask, std::span<const float> in, std::span<float> out);

}  // namespace troupe::internal
