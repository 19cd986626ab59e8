#pragma once

#include <cstddef>

namespace troupe::internal {

/// A linear layer's weight has a row of `features` values for each of `units`.
struct weight_shape {
  std::size_t units = 0;
  std::size_t features = 0;
};

}  // namespace troupe::internal
