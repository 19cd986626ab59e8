#include "learning/kernels/matrix_view.hpp"

#include <cstring>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/vector_unit.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void copy_block(row_block block, float* out, std::size_t stride) {
  using eight = float __attribute__((vector_size(8 * sizeof(float))));
  const auto copy_eight = [](const float* from, float* to) {
    eight values;
    std::memcpy(&values, from, sizeof values);
    std::memcpy(to, &values, sizeof values);
  };
  const float* in = block.first;
  // A dense tile's panel, for which the loop over columns would cost more than the copy.
  if (block.columns == 16) {
    for (std::size_t row = 0; row < block.rows; ++row) {
      copy_eight(in + row * block.stride, out + row * stride);
      copy_eight(in + row * block.stride + 8, out + row * stride + 8);
    }
    return;
  }
  for (std::size_t row = 0; row < block.rows; ++row) {
    const float* const from = in + row * block.stride;
    float* const to = out + row * stride;
    if (block.columns < 8) {
      for (std::size_t column = 0; column < block.columns; ++column)
        to[column] = from[column];
      continue;
    }
    for (std::size_t column = 0; column + 8 < block.columns; column += 8)
      copy_eight(from + column, to + column);
    copy_eight(from + block.columns - 8, to + block.columns - 8);
  }
}

/// Calls `transpose(row, column)` for squares that cover a block with no side below `Side`. The
/// last ones overlap their neighbours, which costs less than an edge done element by element.
template <std::size_t Side, class Transpose>
[[gnu::always_inline]] inline void for_each_square(const row_block& block, Transpose transpose) {
  for (std::size_t row = 0; row < block.rows; row += Side) {
    for (std::size_t column = 0; column < block.columns; column += Side)
      transpose(std::min(row, block.rows - Side), std::min(column, block.columns - Side));
  }
}

void transpose_four_by_four(const float* in, std::size_t in_stride, float* out,
                            std::size_t out_stride) {
  using four = float __attribute__((vector_size(4 * sizeof(float))));
  const auto row = [=](std::size_t number) {
    four values;
    std::memcpy(&values, in + number * in_stride, sizeof values);
    return values;
  };
  const auto write_two = [=](std::size_t first, four upper, four lower) {
    const four one = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
    const four other = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    std::memcpy(out + first * out_stride, &one, sizeof one);
    std::memcpy(out + (first + 1) * out_stride, &other, sizeof other);
  };
  const four first = row(0);
  const four second = row(1);
  const four third = row(2);
  const four fourth = row(3);
  write_two(0, __builtin_shufflevector(first, second, 0, 4, 1, 5),
            __builtin_shufflevector(third, fourth, 0, 4, 1, 5));
  write_two(2, __builtin_shufflevector(first, second, 2, 6, 3, 7),
            __builtin_shufflevector(third, fourth, 2, 6, 3, 7));
}

#if defined(__x86_64__)

/// Rows four apart are loaded into the two halves of a register, so no shuffle crosses them.
[[gnu::target("avx")]] inline void transpose_eight_by_four(const float* in, std::size_t in_stride,
                                                           float* out, std::size_t out_stride) {
  const float* const lower = in + 4 * in_stride;
  const __m256 first = _mm256_loadu2_m128(lower, in);
  const __m256 second = _mm256_loadu2_m128(lower + in_stride, in + in_stride);
  const __m256 third = _mm256_loadu2_m128(lower + 2 * in_stride, in + 2 * in_stride);
  const __m256 fourth = _mm256_loadu2_m128(lower + 3 * in_stride, in + 3 * in_stride);
  const __m256 upper_left = _mm256_unpacklo_ps(first, second);
  const __m256 lower_left = _mm256_unpacklo_ps(third, fourth);
  const __m256 upper_right = _mm256_unpackhi_ps(first, second);
  const __m256 lower_right = _mm256_unpackhi_ps(third, fourth);
  _mm256_storeu_ps(out, _mm256_shuffle_ps(upper_left, lower_left, 0x44));
  _mm256_storeu_ps(out + out_stride, _mm256_shuffle_ps(upper_left, lower_left, 0xEE));
  _mm256_storeu_ps(out + 2 * out_stride, _mm256_shuffle_ps(upper_right, lower_right, 0x44));
  _mm256_storeu_ps(out + 3 * out_stride, _mm256_shuffle_ps(upper_right, lower_right, 0xEE));
}

[[gnu::target("avx"), gnu::flatten]] void transpose_by_eights(row_block block, float* out,
                                                              std::size_t stride) {
  for_each_square<8>(block, [=](std::size_t row, std::size_t column) {
    const float* const from = block.first + row * block.stride + column;
    float* const to = out + column * stride + row;
    transpose_eight_by_four(from, block.stride, to, stride);
    transpose_eight_by_four(from + 4, block.stride, to + 4 * stride, stride);
  });
}

#endif

}  // namespace

void transpose_block(const row_block& block, float* out, std::size_t stride) {
  const std::size_t shorter_side = std::min(block.rows, block.columns);
#if defined(__x86_64__)
  if (shorter_side >= 8 && chosen_vector_unit() != vector_unit::other) {
    transpose_by_eights(block, out, stride);
    return;
  }
#endif
  if (shorter_side >= 4) {
    for_each_square<4>(block, [&](std::size_t row, std::size_t column) {
      transpose_four_by_four(block.first + row * block.stride + column, block.stride,
                             out + column * stride + row, stride);
    });
    return;
  }
  for (std::size_t row = 0; row < block.rows; ++row) {
    for (std::size_t column = 0; column < block.columns; ++column)
      out[column * stride + row] = block.first[row * block.stride + column];
  }
}

void matrix_view::copy_to(float* out, std::size_t stride) const {
  for_each_block([&](const row_block& block, std::size_t before) {
    if (is_transposed_)
      transpose_block(block, out + before, stride);
    else
      copy_block(block, out + before * stride, stride);
  });
}

}  // namespace troupe::internal
