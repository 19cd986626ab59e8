#include "learning/kernels/row_scaling.hpp"

#include "learning/base/vectorised.hpp"
#include "learning/kernels/lane_sum.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void add_each_scaled_row(one_per_row<const float> factors, const float* in,
                                           std::size_t rows, std::size_t width, float* out) {
  for (std::size_t row = 0; row < rows; ++row, in += width, out += width) {
    const float factor = factors[row];
#pragma omp simd
    for (std::size_t index = 0; index < width; ++index)
      out[index] += factor * in[index];
  }
}

TROUPE_VECTORISED void dot_each_row(const float* left, const float* right, std::size_t rows,
                                    std::size_t width, one_per_row<float> out) {
  for (std::size_t row = 0; row < rows; ++row)
    out[row] = lane_dot(left + row * width, right + row * width, width);
}

}  // namespace

void add_scaled_rows(one_per_row<const float> factors, std::span<const float> in, std::size_t width,
                     std::span<float> out) {
  add_each_scaled_row(factors, in.data(), in.size() / width, width, out.data());
}

void dot_rows(std::span<const float> left, std::span<const float> right, std::size_t width,
              one_per_row<float> out) {
  dot_each_row(left.data(), right.data(), left.size() / width, width, out);
}

}  // namespace troupe::internal
