// Normal values by the Box-Muller transform: sqrt(-2 ln u) sin(angle), for a uniform u and angle.
// The logarithm and the sine are short series, since libm's are slow and their bits vary.

#include "learning/tables/first_values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "learning/kernels/vectorised.hpp"

namespace troupe::internal {
namespace {

/// MurmurHash3's 32-bit finaliser. AVX2 cannot multiply 64-bit lanes.
inline std::uint32_t mix_word(std::uint32_t word) {
  word = (word ^ (word >> 16U)) * 0x85EBCA6BU;
  word = (word ^ (word >> 13U)) * 0xC2B2AE35U;
  return word ^ (word >> 16U);
}

/// In (0, 1), and symmetric about a half.
inline float uniform(std::uint32_t bits) {
  return static_cast<float>(static_cast<std::int32_t>((bits >> 8U) | 1U)) * 0x1p-24F;
}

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

/// For angles within ± π/2.
inline float sine(float angle) {
  const float square = angle * angle;
  const float tail = 1.0F / 120 - square * (1.0F / 5040 - square * (1.0F / 362880));
  return angle * (1 - square * (1.0F / 6 - square * tail));
}

TROUPE_VECTORISED void write_normals(std::size_t count, const std::uint32_t* __restrict lows,
                                     const std::uint32_t* __restrict highs, float deviation,
                                     float* __restrict out) {
  for (std::size_t index = 0; index < count; ++index) {
    const std::uint32_t first = mix_word(lows[index]);
    const std::uint32_t second = mix_word(highs[index] ^ first);
    const float radius = std::sqrt(-2 * logarithm(uniform(first)));
    out[index] = deviation * radius * sine((uniform(second) - 0.5F) * std::numbers::pi_v<float>);
  }
}

}  // namespace

first_values::first_values(const table_settings& settings)
    : stream_(settings.seed, settings.name + ".values"),
      dim_(settings.dim),
      deviation_(settings.initial_deviation) {}

void first_values::write(std::span<const std::uint64_t> keys, float* out) const {
  if (deviation_ == 0) {
    std::fill_n(out, keys.size() * dim_, 0.0F);
    return;
  }
  // Rows are short, so the elements of many are lined up to fill the vectors.
  constexpr std::size_t piece = 512;
  constexpr std::uint32_t golden_ratio = 0x9E3779B9;
  std::array<std::uint32_t, piece> lows;
  std::array<std::uint32_t, piece> highs;
  std::size_t filled = 0;
  for (const std::uint64_t key : keys) {
    const std::uint64_t bits = stream_.bits(key);
    auto low = static_cast<std::uint32_t>(bits);
    for (std::size_t left = dim_; left > 0;) {
      const std::size_t count = std::min(left, piece - filled);
      for (std::size_t index = filled; index < filled + count; ++index, low += golden_ratio) {
        lows[index] = low;
        highs[index] = static_cast<std::uint32_t>(bits >> 32U);
      }
      left -= count;
      filled += count;
      if (filled == piece) {
        write_normals(filled, lows.data(), highs.data(), deviation_, out);
        out += filled;
        filled = 0;
      }
    }
  }
  write_normals(filled, lows.data(), highs.data(), deviation_, out);
}

}  // namespace troupe::internal
