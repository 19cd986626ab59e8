#include "learning/kernels/caller_settings.hpp"

#include <omp.h>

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

}  // namespace troupe::internal
