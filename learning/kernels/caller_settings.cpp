#include "learning/kernels/caller_settings.hpp"

#include <omp.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace troupe::internal {

caller_settings_kept::caller_settings_kept()
    : dynamic_(omp_get_dynamic()),
      active_levels_(omp_get_max_active_levels()),
      threads_(omp_get_max_threads()) {
  std::fegetenv(&floating_point_);
  std::fesetenv(FE_DFL_ENV);
}

caller_settings_kept::~caller_settings_kept() {
  omp_set_dynamic(dynamic_);
  omp_set_max_active_levels(active_levels_);
  omp_set_num_threads(threads_);
  std::fesetenv(&floating_point_);
}

#if defined(__x86_64__)

default_rounding::default_rounding() : callers_(_mm_getcsr()) {
  _mm_setcsr(_MM_MASK_MASK | (callers_ & _MM_EXCEPT_MASK));
}

default_rounding::~default_rounding() {
  _mm_setcsr(callers_);
}

#else

default_rounding::default_rounding() {
  std::fegetenv(&callers_);
  std::fesetenv(FE_DFL_ENV);
}

default_rounding::~default_rounding() {
  std::fesetenv(&callers_);
}

#endif

}  // namespace troupe::internal
