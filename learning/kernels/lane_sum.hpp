#pragma once

#include <array>
#include <cstddef>

namespace troupe::internal {

/// The sum of `term(index)` over [0, count). Terms go in turn to a fixed number of SIMD lanes, so
/// the loop is vectorised and yet rounds alike on every CPU.
template <class Term>
[[gnu::always_inline]] inline double lane_sum(std::size_t count, Term term) {
  constexpr std::size_t width = 16;
  double sum = 0;
  std::size_t first = 0;
  if (count >= width) {
    std::array<double, width> lanes{};
    for (; first + width <= count; first += width) {
#pragma omp simd
      for (std::size_t lane = 0; lane < width; ++lane)
        lanes[lane] += term(first + lane);
    }
    for (const double lane : lanes)
      sum += lane;
  }
  for (; first < count; ++first)
    sum += term(first);
  return sum;
}

[[gnu::always_inline]] inline float lane_dot(const float* left, const float* right,
                                             std::size_t count) {
  return static_cast<float>(
      lane_sum(count, [=](std::size_t index) { return left[index] * right[index]; }));
}

}  // namespace troupe::internal
