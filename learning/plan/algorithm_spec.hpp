#pragma once

#include <string>

#include "learning/checkpoint/identity.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// `train.algorithm`: what a Worker does in a step.
struct algorithm_spec {
  std::string type = "back_propagation";
  section options;
};

/// Refuses an algorithm that does not suit the model or its plan. Enters any but the default in
/// `identity`.
algorithm_spec read_algorithm(section options, const graph& model, const plan& layout,
                              job_identity& identity);

}  // namespace troupe::internal
