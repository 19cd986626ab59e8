#pragma once

#include <cstddef>

namespace troupe::internal {

/// Asks for the cache lines of `bytes` bytes. The CPU cannot guess where a shuffled row begins, but
/// follows a long one by itself, so a row's first few lines are enough.
[[gnu::always_inline]] inline void prefetch(const void* start, std::size_t bytes) {
  constexpr std::size_t line_bytes = 64;
  const auto* const first = static_cast<const char*>(start);
  for (std::size_t offset = 0; offset < bytes; offset += line_bytes)
    __builtin_prefetch(first + offset);
  __builtin_prefetch(first + bytes);
}

}  // namespace troupe::internal
