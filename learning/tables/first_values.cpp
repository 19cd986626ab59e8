#include "learning/tables/first_values.hpp"

#include <algorithm>
#include <array>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/series.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void write_normals(std::size_t count, const std::uint32_t* __restrict lows,
                                     const std::uint32_t* __restrict highs, float deviation,
                                     float* __restrict out) {
  for (std::size_t index = 0; index < count; ++index) {
    const std::uint32_t first = mix_word(lows[index]);
    const std::uint32_t second = mix_word(highs[index] ^ first);
    out[index] = normal_from_words(first, second, deviation);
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
