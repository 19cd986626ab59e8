#include "library/job/compute_threads.hpp"

#include <unistd.h>

#include <algorithm>

#include "config/resources.hpp"
#include "messages/routing.hpp"

namespace troupe::internal {

core_counts core_counts::of_this_process() {
  const double usable = usable_cores().amount;
  return {usable, std::max(usable, static_cast<double>(::sysconf(_SC_NPROCESSORS_ONLN)))};
}

std::optional<std::size_t> shared_compute_threads(const cluster_spec& cluster,
                                                  const placement& actors, node_index here,
                                                  core_counts cores,
                                                  std::span<const named_node> members) {
  const auto workers = static_cast<std::size_t>(std::ranges::count(actors.workers, here));
  // One group's pass must not queue behind another's.
  if (cluster.worker_groups > 1 || workers == 0)
    return std::nullopt;
  const auto on_machine = std::ranges::count_if(actors.workers, [&](node_index host) {
    return share_a_machine(cluster, members, here, host);
  });
  // A process that is bound to some cores may have them to itself, so those are not divided.
  const double own_cores = std::min(cores.usable, cores.of_machine * static_cast<double>(workers) /
                                                      static_cast<double>(on_machine));
  // A step lasts as long as its busiest thread, so all get equally many Workers.
  for (std::size_t threads = 1; threads < workers; ++threads) {
    if (workers % threads == 0 &&
        static_cast<double>(threads * cluster.threads_per_worker) >= own_cores)
      return threads;
  }
  return std::nullopt;
}

}  // namespace troupe::internal
