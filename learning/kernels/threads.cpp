#include "learning/kernels/threads.hpp"

#include <omp.h>
#include <sched.h>

#include <array>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// libgomp exits if it cannot start a thread, so this throws first.
void try_starting_threads(std::uint32_t count) {
  std::mutex mutex;
  std::vector<std::jthread> started;
  const std::lock_guard held(mutex);
  while (started.size() < count)
    started.emplace_back([&mutex] { const std::lock_guard waited(mutex); });
}

}  // namespace

void require_kernel_threads(std::uint32_t threads) {
  if (std::cmp_greater(threads, omp_get_thread_limit()))
    throw bad_input(
        "cluster.threads_per_worker is {0}, but OMP_THREAD_LIMIT holds this program to {1}; start "
        "it without that variable, or with OMP_THREAD_LIMIT={0}",
        threads, omp_get_thread_limit());
}

void use_kernel_threads(std::uint32_t threads) {
  // oneDNN divides work among the threads that it asks for, and leaves undone the share of any that
  // it does not get. These are all the reasons that OpenMP may have to give fewer.
  if (threads > 1 && omp_in_parallel() != 0)
    throw failure("kernels cannot have {} threads inside an OpenMP parallel region", threads);
  static thread_local std::uint32_t most_so_far = 1;
  if (threads > most_so_far) {
    require_kernel_threads(threads);
    try_starting_threads(threads - most_so_far);
    most_so_far = threads;
  }
  omp_set_dynamic(0);
  omp_set_max_active_levels(1);
  omp_set_num_threads(static_cast<int>(threads));
}

std::size_t kernel_threads() {
  return static_cast<std::size_t>(omp_get_max_threads());
}

void unbind_from_openmp_place() {
  static thread_local bool unbound = false;
  // libgomp binds a thread that it did not start when that first needs a place, as it does here.
  if (std::exchange(unbound, true) || omp_get_place_num() < 0)
    return;
  std::array<cpu_set_t, 8> allowed{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data());
    for (const int cpu : cpus)
      CPU_SET_S(cpu, sizeof allowed, allowed.data());
  }
  ::sched_setaffinity(0, sizeof allowed, allowed.data());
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
      unbind_from_openmp_place();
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
