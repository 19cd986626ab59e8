#pragma once

#include <compare>
#include <cstdint>

namespace troupe::internal {

/// A record's place in the order of eviction. The least goes first, and no record is below the
/// default.
struct record_age {
  std::uint32_t last_update = 0;
  std::uint64_t key = 0;

  auto operator<=>(const record_age&) const = default;

  /// The least that is greater.
  record_age next() const { return {key + 1 == 0 ? last_update + 1 : last_update, key + 1}; }
};

}  // namespace troupe::internal
