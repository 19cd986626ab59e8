#pragma once

// What collectives carry, and how they combine it.

#include <bit>
#include <cstdint>
#include <type_traits>

namespace troupe {

/// The upper half of a `float`.
struct bfloat16 {
  bfloat16() = default;

  /// Rounds to the nearest, and a tie to the even one.
  constexpr explicit bfloat16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (all & 0x7FFF'FFFFU) > 0x7F80'0000U;
    bits = static_cast<std::uint16_t>(is_nan ? (all >> 16U) | 0x40U
                                             : (all + 0x7FFFU + ((all >> 16U) & 1U)) >> 16U);
  }

  // NOLINTNEXTLINE(google-explicit-constructor): it loses nothing.
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits = 0;
};

/// Integers wrap round. `min` and `max` give NaN if any rank has one. The last three are for
/// integers only.
enum class reduce_op : std::uint8_t { sum, product, min, max, bit_and, bit_or, bit_xor };

/// The way that an allreduce takes. The two add in different orders, so they round differently.
enum class collective_algorithm : std::uint8_t { by_size, ring, tree };

namespace internal {

enum class element_type : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  bfloat16,
  /// Any other type, which is known only by its size.
  other,
};

template <class Element>
constexpr element_type type_of() {
  if constexpr (std::is_same_v<Element, float>)
    return element_type::float32;
  else if constexpr (std::is_same_v<Element, double>)
    return element_type::float64;
  else if constexpr (std::is_same_v<Element, troupe::bfloat16>)
    return element_type::bfloat16;
  else if constexpr (std::is_integral_v<Element> && !std::is_same_v<Element, bool> &&
                     sizeof(Element) <= 8)
    return static_cast<element_type>(std::countr_zero(sizeof(Element)) +
                                     (std::is_signed_v<Element> ? 0 : 4));
  else
    return element_type::other;
}

}  // namespace internal
}  // namespace troupe
