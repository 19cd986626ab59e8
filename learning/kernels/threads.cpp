#include "learning/kernels/threads.hpp"

#include <omp.h>

#include <exception>

namespace troupe::internal {

void use_kernel_threads(std::uint32_t threads) {
  // Otherwise the environment could let OpenMP start fewer threads than oneDNN planned for.
  omp_set_dynamic(0);
  omp_set_max_active_levels(1);
  omp_set_num_threads(static_cast<int>(threads));
}

std::size_t kernel_threads() {
  return static_cast<std::size_t>(omp_get_max_threads());
}

void share_among_threads(std::size_t count, const std::function<void(range)>& work) {
  if (omp_get_max_threads() == 1) {
    work({0, count});
    return;
  }
  std::exception_ptr thrown;
#pragma omp parallel default(none) shared(count, work, thrown)
  {
    // This lasts until the region's end.
    omp_set_num_threads(1);
    try {
      work(even_part(count, omp_get_num_threads(), omp_get_thread_num()));
    } catch (...) {
#pragma omp critical
      thrown = std::current_exception();
    }
  }
  if (thrown)
    std::rethrow_exception(thrown);
}

}  // namespace troupe::internal
