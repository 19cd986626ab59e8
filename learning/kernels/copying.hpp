#pragma once

// Copies of bytes that pass between two cores, where `memcpy` takes up to twice as long. The two
// spans have the same size, and do not overlap.

#include <cstddef>
#include <span>

namespace troupe::internal {

/// For a buffer that another core read last and reads next. It writes past the cache, and so does
/// not wait to take each line back from that core first.
void copy_for_another_core(std::span<std::byte> into, std::span<const std::byte> from);

/// For bytes that another core has just written. Plain loads are prefetched, unlike the string
/// instruction that `memcpy` would use.
void copy_from_another_core(std::span<std::byte> into, std::span<const std::byte> from);

}  // namespace troupe::internal
