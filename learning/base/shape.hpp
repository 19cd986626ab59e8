#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace troupe::internal {

/// A tensor's dimensions, in PyTorch's order.
using shape = std::vector<std::int64_t>;

inline std::size_t element_count(const shape& dimensions) {
  return std::accumulate(dimensions.begin(), dimensions.end(), std::size_t{1}, std::multiplies<>{});
}

/// Such as `[1, 28, 28]`.
inline std::string format_shape(const shape& dimensions) {
  return fmt::format("[{}]", fmt::join(dimensions, ", "));
}

}  // namespace troupe::internal
