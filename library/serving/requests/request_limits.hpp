#pragma once

// They bound the work that one request can cause, however short its body is.

#include <cstddef>

namespace troupe::internal::request_limits {

inline constexpr std::size_t rows = 100'000;
inline constexpr std::size_t candidates = 10'000;
/// A context's, times its candidates.
inline constexpr std::size_t context_bytes = std::size_t{16} << 20U;
/// A cross makes many of a few.
inline constexpr std::size_t keys = 10'000'000;
inline constexpr std::size_t results = 2'000'000;
inline constexpr std::size_t queries = 1'000;
inline constexpr std::size_t recommendations = 100'000;

}  // namespace troupe::internal::request_limits
