#pragma once

// A vector times a matrix, for matrices so small that a call to oneDNN costs more than the sums.

#include <cstddef>
#include <cstring>
#include <span>

namespace troupe::internal {

/// Does the columns from `first` on, `Lanes` at a time, and returns where the rest begin.
template <class Lanes>
[[gnu::always_inline]] inline std::size_t weigh_columns(std::span<const float> weights,
                                                        const float* rows, std::size_t stride,
                                                        std::size_t first, std::span<float> out) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a lone float is one lane.
  constexpr std::size_t width = sizeof(Lanes) / sizeof(float);
  for (; first + width <= out.size(); first += width) {
    Lanes sum{};
    const float* row = rows + first;
    for (std::size_t index = 0; index < weights.size(); ++index) {
      Lanes values;
      std::memcpy(&values, row + index * stride, sizeof values);
      sum += weights[index] * values;
    }
    std::memcpy(&out[first], &sum, sizeof sum);
  }
  return first;
}

inline constexpr std::size_t weighted_row_lanes = 8;

/// out = Σ weights[i] × the row that begins at rows[i × stride], added from first to last.
[[gnu::always_inline]] inline void sum_weighted_rows(std::span<const float> weights,
                                                     const float* rows, std::size_t stride,
                                                     std::span<float> out) {
  using wide = float __attribute__((vector_size(weighted_row_lanes * sizeof(float))));
  using narrow = float __attribute__((vector_size(2 * sizeof(float))));
  std::size_t first = weigh_columns<wide>(weights, rows, stride, 0, out);
  first = weigh_columns<narrow>(weights, rows, stride, first, out);
  weigh_columns<float>(weights, rows, stride, first, out);
}

}  // namespace troupe::internal
