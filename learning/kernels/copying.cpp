#include "learning/kernels/copying.hpp"

#include <algorithm>
#include <cstdint>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace troupe::internal {

#if defined(__x86_64__)

namespace {

constexpr std::size_t cache_line_bytes = 64;
constexpr std::size_t smallest_copy_by_lines = 4096;

/// Copies the whole cache lines of `into` with `store`, and its two ends in the usual way.
template <class Store>
void copy_by_lines(std::span<std::byte> into, std::span<const std::byte> from, Store store) {
  std::size_t done = -reinterpret_cast<std::uintptr_t>(into.data()) % cache_line_bytes;
  std::copy_n(from.data(), done, into.data());
  for (; done + cache_line_bytes <= from.size(); done += cache_line_bytes) {
    const auto* const source = reinterpret_cast<const __m128i*>(&from[done]);
    auto* const line = reinterpret_cast<__m128i*>(&into[done]);
    for (std::size_t part = 0; part < cache_line_bytes / sizeof(__m128i); ++part)
      store(line + part, _mm_loadu_si128(source + part));
  }
  std::copy_n(from.data() + done, from.size() - done, into.data() + done);
}

}  // namespace

void copy_for_another_core(std::span<std::byte> into, std::span<const std::byte> from) {
  if (from.size() < smallest_copy_by_lines) {
    std::copy_n(from.data(), from.size(), into.data());
    return;
  }
  copy_by_lines(into, from, [](__m128i* to, __m128i bits) { _mm_stream_si128(to, bits); });
  // Such stores are not ordered with the one that tells the reader.
  _mm_sfence();
}

void copy_from_another_core(std::span<std::byte> into, std::span<const std::byte> from) {
  if (from.size() < smallest_copy_by_lines)
    std::copy_n(from.data(), from.size(), into.data());
  else
    copy_by_lines(into, from, [](__m128i* to, __m128i bits) { _mm_store_si128(to, bits); });
}

#else

void copy_for_another_core(std::span<std::byte> into, std::span<const std::byte> from) {
  std::copy_n(from.data(), from.size(), into.data());
}

void copy_from_another_core(std::span<std::byte> into, std::span<const std::byte> from) {
  std::copy_n(from.data(), from.size(), into.data());
}

#endif

}  // namespace troupe::internal
