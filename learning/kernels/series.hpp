// Functions of one float as short series. Those of libm are slow, keep a loop from being
// vectorised, and give bits that vary between machines.

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace troupe::internal {

/// MurmurHash3's 32-bit finaliser. AVX2 cannot multiply 64-bit lanes.
inline std::uint32_t mix_word(std::uint32_t word) {
  word = (word ^ (word >> 16U)) * 0x85EBCA6BU;
  word = (word ^ (word >> 13U)) * 0xC2B2AE35U;
  return word ^ (word >> 16U);
}

/// In (0, 1), and symmetric about a half.
inline float uniform_from_word(std::uint32_t bits) {
  return static_cast<float>(static_cast<std::int32_t>((bits >> 8U) | 1U)) * 0x1p-24F;
}

/// For a normal, positive value.
/// Splits off a power of two that leaves m within [1/√2, √2), where ln m = 2 atanh((m-1)/(m+1)).
inline float logarithm(float value) {
  constexpr auto lowest = std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2);
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t exponent = (bits - lowest) >> 23;
  const auto rest = std::bit_cast<float>(bits - exponent * (1 << 23));
  const float ratio = (rest - 1) / (rest + 1);
  const float square = ratio * ratio;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         ratio * (2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7))));
}

/// As `?:`, which the compiler would turn into a branch around arithmetic, and not vectorise.
inline float blend(bool condition, float if_true, float if_false) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(if_true) & mask) |
                              (std::bit_cast<std::uint32_t>(if_false) & ~mask));
}

/// Splits off a power of two that leaves e^r with r within ± ln(2)/2. Gives 0 below -87, so never
/// a subnormal, and infinity above 88.
inline float exponential(float value) {
  // Adding this rounds to an integer, and leaves that in the lowest bits.
  constexpr float rounder = 0x1.8p23F;
  // The high part is short enough that its multiples are exact.
  constexpr float ln2_high = 0x1.62ep-1F;
  constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);
  const float shifted = value * std::numbers::log2e_v<float> + rounder;
  const float twos = shifted - rounder;
  const float rest = value - twos * ln2_high - twos * ln2_low;
  const float tail = 1.0F / 24 + rest * (1.0F / 120 + rest * (1.0F / 720 + rest * (1.0F / 5040)));
  const float series = 1 + rest * (1 + rest * (0.5F + rest * (1.0F / 6 + rest * tail)));
  const auto power = std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127U) << 23U);
  return blend(value < -87, 0,
               blend(value > 88, std::numeric_limits<float>::infinity(), series * power));
}

inline float logistic(float value) {
  return 1 / (1 + exponential(-value));
}

/// Near 0 the quotient would lose its digits, so a series takes over.
inline float hyperbolic_tangent(float value) {
  const float decay = exponential(-2 * std::abs(value));
  const float square = value * value;
  const float tail = 2.0F / 15 - square * (17.0F / 315 - square * (62.0F / 2835));
  return blend(square < 1.0F / 16, value * (1 - square * (1.0F / 3 - square * tail)),
               std::copysign((1 - decay) / (1 + decay), value));
}

/// For angles within ± π/2.
inline float sine(float angle) {
  const float square = angle * angle;
  const float tail = 1.0F / 120 - square * (1.0F / 5040 - square * (1.0F / 362880));
  return angle * (1 - square * (1.0F / 6 - square * tail));
}

/// A normal value from two random words, by the Box-Muller transform: sqrt(-2 ln u) sin(angle).
inline float normal_from_words(std::uint32_t first, std::uint32_t second, float deviation) {
  const float radius = std::sqrt(-2 * logarithm(uniform_from_word(first)));
  return deviation * radius * sine((uniform_from_word(second) - 0.5F) * std::numbers::pi_v<float>);
}

}  // namespace troupe::internal
