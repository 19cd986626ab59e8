#include "learning/kernels/dropout.hpp"

#include "learning/base/vectorised.hpp"
#include "learning/kernels/series.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// An element's draw is an integer below 2 to this power.
constexpr unsigned dropout_draw_bits = 30;

TROUPE_VECTORISED void drop_in_row(std::uint64_t row_bits, std::int32_t least_kept, float scale,
                                   std::span<const float> in, float* __restrict out) {
  constexpr std::uint32_t golden_ratio = 0x9E3779B9;
  auto low = static_cast<std::uint32_t>(row_bits);
  const auto high = static_cast<std::uint32_t>(row_bits >> 32U);
  for (std::size_t index = 0; index < in.size(); ++index, low += golden_ratio) {
    const auto draw =
        static_cast<std::int32_t>(mix_word(mix_word(low) ^ high) >> (32 - dropout_draw_bits));
    out[index] = in[index] * blend(draw < least_kept, 0, scale);
  }
}

}  // namespace

void apply_dropout(const dropout_mask& mask, std::span<const float> in, std::span<float> out) {
  const auto least_kept =
      static_cast<std::int32_t>(std::ldexp(mask.probability, dropout_draw_bits));
  const auto scale = static_cast<float>(mask.probability < 1 ? 1 / (1 - mask.probability) : 0);
  const std::size_t size = mask.row_size;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row) {
      drop_in_row(mask.random.bits(mask.first_row + row), least_kept, scale,
                  in.subspan(row * size, size), &out[row * size]);
    }
  };
  share_among_threads(in.size() / size, std::cref(work));
}

}  // namespace troupe::internal
