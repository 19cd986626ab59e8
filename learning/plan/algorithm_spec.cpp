#include "learning/plan/algorithm_spec.hpp"

namespace troupe::internal {

algorithm_spec read_algorithm(section options, const graph& /*model*/, const plan& /*layout*/,
                              job_identity& /*identity*/) {
  options.finish();
  return {};
}

}  // namespace troupe::internal
