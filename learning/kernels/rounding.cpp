#include "learning/kernels/rounding.hpp"

#include <dnnl.h>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void narrow_run(const float* __restrict in, troupe::bfloat16* __restrict out,
                                  std::size_t count) {
  for (std::size_t index = 0; index < count; ++index)
    out[index].bits = troupe::bfloat16(in[index]).bits;
}

TROUPE_VECTORISED void widen_run(const troupe::bfloat16* __restrict in, float* __restrict out,
                                 std::size_t count) {
  for (std::size_t index = 0; index < count; ++index)
    out[index] = in[index];
}

TROUPE_VECTORISED void add_narrow_run(const troupe::bfloat16* left, const troupe::bfloat16* right,
                                      troupe::bfloat16* out, std::size_t count) {
  TROUPE_INDEPENDENT
  for (std::size_t index = 0; index < count; ++index)
    out[index].bits = troupe::bfloat16(left[index] + right[index]).bits;
}

}  // namespace

void add(std::span<const troupe::bfloat16> left, std::span<const troupe::bfloat16> right,
         std::span<troupe::bfloat16> out) {
  add_narrow_run(left.data(), right.data(), out.data(), out.size());
}

void narrow(std::span<const float> in, std::span<troupe::bfloat16> out) {
  narrow_run(in.data(), out.data(), in.size());
}

void widen(std::span<const troupe::bfloat16> in, std::span<float> out) {
  widen_run(in.data(), out.data(), in.size());
}

const troupe::bfloat16* narrowed(std::span<const float> in, buffer<troupe::bfloat16>& room) {
  troupe::bfloat16* const out = room.room_for(in.size()).data();
  const auto work = [&](range part) {
    narrow_run(in.data() + part.first, out + part.first, part.count);
  };
  share_among_threads(in.size(), std::cref(work));
  return out;
}

bool cpu_multiplies_bfloat16() {
  constexpr unsigned needed = dnnl_cpu_isa_avx512_core_bf16;
  return (dnnl_get_effective_cpu_isa() & needed) == needed;
}

}  // namespace troupe::internal
