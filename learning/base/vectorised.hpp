#pragma once

#include <bit>
#include <cstdint>

/// Compiles a function once for each instruction set, and picks one when the program loads.
/// Nothing is fused or reassociated, so all of them give the same bits. A sanitizer would crash
/// in the code that picks, which runs before the sanitizer has started.
#if defined(__x86_64__) && !defined(TROUPE_SANITIZED)
#define TROUPE_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define TROUPE_VECTORISED
#endif

/// The same for a function and all that it calls. Clang allows only one of the two.
#if defined(__clang__)
#define TROUPE_VECTORISED_WHOLE TROUPE_VECTORISED
#else
#define TROUPE_VECTORISED_WHOLE [[gnu::flatten]] TROUPE_VECTORISED
#endif

/// Before a loop none of whose passes reads what another writes. Unlike `omp simd`, it lets the
/// body's small arrays live in registers.
#if defined(__clang__)
#define TROUPE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TROUPE_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace troupe::internal {

/// Tells whether every value that it saw was finite, with no branch to keep a loop from being
/// vectorised.
class finite_check {
 public:
  /// Adding one to an exponent of all ones carries into the top bit.
  void see(float value) { carries_ |= (std::bit_cast<std::uint32_t>(value) & exponent) + unit; }

  bool passed() const { return (carries_ >> 31U) == 0; }

 private:
  static constexpr std::uint32_t exponent = 0x7F800000;
  static constexpr std::uint32_t unit = 0x00800000;

  std::uint32_t carries_ = 0;
};

}  // namespace troupe::internal
