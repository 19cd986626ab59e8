#pragma once

#include <cstddef>
#include <span>

#include "include/troupe/elements.hpp"

namespace troupe::internal {

/// Whether `combine` can do it: bitwise operators need integers, and all need a known type.
bool can_combine(element_type type, reduce_op operation);

/// Replaces each element of `into` by its combination with that of `from`. The two have the same
/// size, and do not overlap.
void combine(element_type type, reduce_op operation, std::span<std::byte> into,
             std::span<const std::byte> from);

}  // namespace troupe::internal
