#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "learning/shape.hpp"

namespace troupe::internal {

/// A named input that a data set offers to layers.
struct source {
  std::string name;
  /// The shape of one row, such as [1, 28, 28] for `image`.
  shape row_shape;

  bool operator==(const source&) const = default;
};

/// One worker's rows of one batch. It may hold none.
struct batch {
  std::size_t rows = 0;
  /// For each source of the data set, `rows` rows in row-major order.
  std::vector<std::vector<float>> sources;
  /// For each row, its class number or target.
  std::vector<float> labels;
  /// For each row, its weight in the loss and the metrics.
  std::vector<float> weights;
};

}  // namespace troupe::internal
