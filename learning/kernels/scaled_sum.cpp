#include "learning/kernels/scaled_sum.hpp"

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void add_scaled_run(const float* left, const float* right, float scale,
                                      float* out, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = left[index] + scale * right[index];
}

}  // namespace

void add_scaled(std::span<const float> left, std::span<const float> right, float scale,
                std::span<float> out) {
  add_scaled_run(left.data(), right.data(), scale, out.data(), out.size());
}

}  // namespace troupe::internal
