#include "actors/worker/worker_algorithm.hpp"

namespace troupe::internal {

std::unique_ptr<worker_algorithm> make_worker_algorithm(const training_setup& setup,
                                                        std::uint32_t rank) {
  return make_back_propagation(setup, rank);
}

}  // namespace troupe::internal
