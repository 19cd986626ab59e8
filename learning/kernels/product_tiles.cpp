#include "learning/kernels/tile_loops.hpp"
#include "learning/kernels/vector_unit.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace troupe::internal {
namespace {

#if defined(__x86_64__)

struct avx_unit {
  using vector = float __attribute__((vector_size(32)));

  [[gnu::target("avx")]] static void spread(vector& out, const float* value) {
    out = _mm256_set1_ps(*value);
  }

  [[gnu::target("avx")]] static void multiply_add(vector& sum, const vector& left,
                                                  const vector& right) {
    sum += left * right;
  }

  [[gnu::target("avx")]] static __m256i first_lanes(std::size_t count) {
    static constexpr std::array<std::int32_t, 16> masks{-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&masks[8 - count]));
  }

  [[gnu::target("avx")]] static void load_first(vector& out, const float* from, std::size_t count) {
    out = _mm256_maskload_ps(from, first_lanes(count));
  }

  [[gnu::target("avx")]] static void store_first(float* to, const vector& values,
                                                 std::size_t count) {
    _mm256_maskstore_ps(to, first_lanes(count), values);
  }

  template <auto Loop, class Task>
  [[gnu::target("avx"), gnu::flatten]] static auto run(const Task& task) {
    return Loop(task);
  }
};

struct avx2_unit : avx_unit {
  [[gnu::target("avx2,fma")]] static void multiply_add(vector& sum, const vector& left,
                                                       const vector& right) {
    sum = _mm256_fmadd_ps(left, right, sum);
  }

  template <auto Loop, class Task>
  [[gnu::target("avx2,fma"), gnu::flatten]] static auto run(const Task& task) {
    return Loop(task);
  }
};

struct avx512_unit {
  using vector = float __attribute__((vector_size(64)));

  [[gnu::target("avx512f")]] static void spread(vector& out, const float* value) {
    out = _mm512_set1_ps(*value);
  }

  [[gnu::target("avx512f")]] static void multiply_add(vector& sum, const vector& left,
                                                      const vector& right) {
    sum = _mm512_fmadd_ps(left, right, sum);
  }

  static __mmask16 first_lanes(std::size_t count) {
    return static_cast<__mmask16>((1U << count) - 1);
  }

  [[gnu::target("avx512f")]] static void load_first(vector& out, const float* from,
                                                    std::size_t count) {
    out = _mm512_maskz_loadu_ps(first_lanes(count), from);
  }

  [[gnu::target("avx512f")]] static void store_first(float* to, const vector& values,
                                                     std::size_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), values);
  }

  template <auto Loop, class Task>
  [[gnu::target("avx512f"), gnu::flatten]] static auto run(const Task& task) {
    return Loop(task);
  }
};

#endif

using four_lanes = float __attribute__((vector_size(16)));

/// A dense tile takes three quarters of the registers.
product_tiles choose_product_tiles() {
#if defined(__x86_64__)
  if (chosen_vector_unit() == vector_unit::avx512)
    return make_product_tiles<avx512_unit, 4>();
  if (chosen_vector_unit() == vector_unit::avx2)
    return make_product_tiles<avx2_unit, 2>();
  if (chosen_vector_unit() == vector_unit::avx)
    return make_product_tiles<avx_unit, 2>();
#endif
  return make_product_tiles<portable_unit<four_lanes>, 2>();
}

}  // namespace

const product_tiles& chosen_product_tiles() {
  static const product_tiles chosen = choose_product_tiles();
  return chosen;
}

}  // namespace troupe::internal
