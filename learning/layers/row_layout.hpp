#pragma once

#include <cstddef>

#include "learning/base/shape.hpp"

namespace troupe::internal {

/// A row as a matrix: [channels, pixels] in PyTorch's order, and [pixels, channels] inside a net.
/// A row that is no image counts as one channel.
struct row_layout {
  explicit row_layout(const shape& row_shape)
      : channels(row_shape.size() == 3 ? static_cast<std::size_t>(row_shape[0]) : 1),
        pixels(element_count(row_shape) / channels) {}

  bool orders_differ() const { return channels > 1 && pixels > 1; }

  std::size_t channels;
  std::size_t pixels;
};

}  // namespace troupe::internal
