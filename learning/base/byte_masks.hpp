#pragma once

#include <array>
#include <cstddef>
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

#if defined(__SSE2__)
  unsigned equal(char wanted) const {
    return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes_, _mm_set1_epi8(wanted)));
  }

  /// The bytes that are zero, or beyond ASCII.
  unsigned unusual() const {
    return _mm_movemask_epi8(_mm_cmplt_epi8(bytes_, _mm_set1_epi8(1)));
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

}  // namespace troupe::internal
