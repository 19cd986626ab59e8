#include "learning/kernels/elementwise.hpp"

#include <dnnl.h>

#include <algorithm>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void add_run(const float* left, const float* right, float* out,
                               std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = left[index] + right[index];
}

/// On AMD's Zen 3, memcpy is many times slower than this for some pairs of addresses.
TROUPE_VECTORISED void copy_run(const float* in, float* out, std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] = in[index];
}

TROUPE_VECTORISED bool run_is_finite(std::span<const float> values) {
  finite_check check;
  for (const float value : values)
    check.see(value);
  return check.passed();
}

}  // namespace

void add(std::span<const float> left, std::span<const float> right, std::span<float> out) {
  add_run(left.data(), right.data(), out.data(), out.size());
}

void copy(std::span<const float> in, std::span<float> out) {
  copy_run(in.data(), out.data(), in.size());
}

void set_zero(std::span<float> out) {
  std::ranges::fill(out, 0.0F);
}

bool all_finite(std::span<const float> values) {
  return run_is_finite(values);
}

std::optional<float> first_outside(std::span<const float> values, float least, float most) {
  const auto found =
      std::ranges::find_if(values, [=](float value) { return value < least || value > most; });
  return found == values.end() ? std::nullopt : std::optional{*found};
}

std::string instruction_set(precision factors) {
  const dnnl_cpu_isa_t chosen = dnnl_get_effective_cpu_isa();
  // Each set's mask includes those before it. Later extensions add nothing for float32.
  const auto includes = [chosen](unsigned mask) { return (chosen & mask) == mask; };
  if (factors == precision::bfloat16 && includes(dnnl_cpu_isa_avx512_core_amx))
    return "amx";
  if (includes(dnnl_cpu_isa_avx512_core))
    return "avx512";
  if (includes(dnnl_cpu_isa_avx2))
    return "avx2";
  if (includes(dnnl_cpu_isa_avx))
    return "avx";
  return includes(dnnl_cpu_isa_sse41) ? "sse4.1" : "generic";
}

}  // namespace troupe::internal
