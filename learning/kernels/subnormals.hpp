#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace troupe::internal {

/// While it lives, this thread rounds subnormal results to zero on x86-64. An optimizer's state
/// decays into subnormals wherever gradients stay zero, and Intel's CPUs are very slow on them.
class subnormals_flushed {
 public:
  subnormals_flushed(const subnormals_flushed&) = delete;
  subnormals_flushed& operator=(const subnormals_flushed&) = delete;

#if defined(__x86_64__)
  subnormals_flushed() {
    _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON);
  }
  ~subnormals_flushed() {
    _mm_setcsr(saved_);
  }

 private:
  unsigned saved_ = _mm_getcsr();
#else
  subnormals_flushed() = default;
#endif
};

}  // namespace troupe::internal
