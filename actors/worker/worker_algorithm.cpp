#include "actors/worker/worker_algorithm.hpp"

#include "actors/worker/whole_net_algorithm.hpp"
#include "learning/kernels/rounding.hpp"

namespace troupe::internal {

std::unique_ptr<worker_algorithm> make_worker_algorithm(const training_setup& setup,
                                                        std::uint32_t rank) {
  if (setup.cluster().compute_precision == precision::bfloat16 && !cpu_multiplies_bfloat16())
    throw bad_input(
        "cluster.compute_precision: the CPU of node {} has no bfloat16 instructions (AVX-512 "
        "BF16); use float32",
        setup.cluster().nodes[setup.here].name);
  switch (setup.job->algorithm.kind) {
    case algorithm_kind::contrastive_divergence:
      return make_contrastive_divergence(setup, rank);
    case algorithm_kind::registered:
      return make_own_algorithm(setup, rank);
    case algorithm_kind::back_propagation:
      break;
  }
  return make_back_propagation(setup, rank);
}

}  // namespace troupe::internal
