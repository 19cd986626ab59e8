#pragma once

#include <cstdint>
#include <random>

namespace troupe::internal {

/// Tells processes, regions and runs apart. It is never repeatable, so it must reach no result.
inline std::uint64_t unique_id() {
  std::random_device entropy;
  return (std::uint64_t{entropy()} << 32U) | entropy();
}

}  // namespace troupe::internal
