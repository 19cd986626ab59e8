#pragma once

#include <cfenv>

namespace troupe::internal {

/// For running kernels on a thread that belongs to someone else's program. While it lives, the
/// thread has the default floating-point environment. Then that and the OpenMP settings, which
/// `use_kernel_threads` changes, are put back.
class caller_settings_kept {
 public:
  caller_settings_kept();
  caller_settings_kept(const caller_settings_kept&) = delete;
  caller_settings_kept& operator=(const caller_settings_kept&) = delete;
  ~caller_settings_kept();

 private:
  std::fenv_t floating_point_{};
  int dynamic_;
  int active_levels_;
  int threads_;
};

/// As `caller_settings_kept`, for code that uses neither OpenMP nor `long double`, at a tenth of
/// the cost.
class default_rounding {
 public:
  default_rounding();
  default_rounding(const default_rounding&) = delete;
  default_rounding& operator=(const default_rounding&) = delete;
  ~default_rounding();

 private:
#if defined(__x86_64__)
  unsigned callers_;
#else
  std::fenv_t callers_{};
#endif
};

}  // namespace troupe::internal
