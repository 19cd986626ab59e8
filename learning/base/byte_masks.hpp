#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace troupe::internal {

/// Sixteen bytes of a text, searched at once. A mask has one bit for each, the first lowest.
class byte_group {
 public:
  static constexpr std::size_t size = 16;

  /// Past the end of `text`, it holds `x`, which no search is for.
  byte_group(std::string_view text, std::size_t first) {
    if (text.size() - first >= size) {
      std::memcpy(&bytes_, text.data() + first, size);
    } else {
      std::memset(&bytes_, 'x', size);
      std::memcpy(&bytes_, text.data() + first, text.size() - first);
    }
  }

  /// All sixteen must be there.
  explicit byte_group(const char* start) { std::memcpy(&bytes_, start, size); }

#if defined(__SSE2__)
  unsigned equal(char wanted) const {
    return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes_, _mm_set1_epi8(wanted)));
  }

  /// The bytes that are zero, or beyond ASCII.
  unsigned unusual() const {
    return _mm_movemask_epi8(_mm_cmplt_epi8(bytes_, _mm_set1_epi8(1)));
  }

  /// The same, and those that equal any of `wanted`.
  template <class... Bytes>
  unsigned unusual_or(Bytes... wanted) const {
    __m128i found = _mm_cmplt_epi8(bytes_, _mm_set1_epi8(1));
    ((found = _mm_or_si128(found, _mm_cmpeq_epi8(bytes_, _mm_set1_epi8(wanted)))), ...);
    return _mm_movemask_epi8(found);
  }

  /// The bytes that are beyond ASCII, are at most `\r`, or equal `wanted`.
  unsigned control_or(char wanted) const {
    return _mm_movemask_epi8(_mm_or_si128(_mm_cmpgt_epi8(_mm_set1_epi8('\r' + 1), bytes_),
                                          _mm_cmpeq_epi8(bytes_, _mm_set1_epi8(wanted))));
  }

 private:
  __m128i bytes_;
#else
  unsigned equal(char wanted) const {
    return where([wanted](signed char byte) { return byte == wanted; });
  }

  unsigned unusual() const {
    return where([](signed char byte) { return byte < 1; });
  }

  template <class... Bytes>
  unsigned unusual_or(Bytes... wanted) const {
    return (unusual() | ... | equal(wanted));
  }

  unsigned control_or(char wanted) const {
    return where([wanted](signed char byte) { return byte <= '\r' || byte == wanted; });
  }

 private:
  template <class Test>
  unsigned where(Test test) const {
    unsigned mask = 0;
    for (unsigned index = 0; index < size; ++index)
      mask |= static_cast<unsigned>(test(bytes_[index])) << index;
    return mask;
  }

  std::array<signed char, size> bytes_;
#endif
};

inline constexpr std::size_t wide_mask_bytes = 4 * byte_group::size;

/// Joins what `search(group)` gives for four groups from `start` on, which must all be there.
template <class Search>
std::uint64_t wide_mask(const char* start, Search search) {
  std::uint64_t mask = 0;
  for (std::size_t first = 0; first < wide_mask_bytes; first += byte_group::size)
    mask |= std::uint64_t{search(byte_group(start + first))} << first;
  return mask;
}

}  // namespace troupe::internal
