#include "learning/kernels/element_products.hpp"

#include <cstddef>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void multiply_run(const float* left, const float* right, float* out,
                                    std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = left[index] * right[index];
}

TROUPE_VECTORISED void multiply_and_add_run(const float* left, const float* right,
                                            const float* addend, float* out, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = left[index] * right[index] + addend[index];
}

}  // namespace

void multiply_elements(std::span<const float> left, std::span<const float> right,
                       std::span<float> out) {
  multiply_run(left.data(), right.data(), out.data(), out.size());
}

void multiply_and_add(std::span<const float> left, std::span<const float> right,
                      std::span<const float> addend, std::span<float> out) {
  multiply_and_add_run(left.data(), right.data(), addend.data(), out.data(), out.size());
}

}  // namespace troupe::internal
