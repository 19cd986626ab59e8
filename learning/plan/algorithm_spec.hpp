#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "learning/base/identity.hpp"
#include "learning/plan/plan.hpp"

namespace troupe {
class worker_algorithm;
}

namespace troupe::internal {

enum class algorithm_kind : std::uint8_t { back_propagation, contrastive_divergence, registered };

/// `train.algorithm`: what a Worker does in a step.
struct algorithm_spec {
  algorithm_kind kind = algorithm_kind::back_propagation;
  std::string type = "back_propagation";
  /// The k of contrastive divergence.
  std::uint32_t gibbs_steps = 1;
  /// Makes one Worker's instance of a registered one.
  std::function<std::shared_ptr<troupe::worker_algorithm>()> make;
};

/// Freezes the parameters that the algorithm does not train, which weight decay would still move.
graph for_algorithm(graph model, section options);

/// Refuses an algorithm that does not suit the model or its plan. Enters any but the default in
/// `identity`.
algorithm_spec read_algorithm(section options, const graph& model, const plan& layout,
                              job_identity& identity);

/// Reads a type's own options, and leaves finishing them to its caller.
using algorithm_maker = std::function<std::shared_ptr<troupe::worker_algorithm>(section&)>;

/// Adds a `type` for jobs in this process. Any thread may call it. A taken name is `bad_input`.
void register_algorithm_type(std::string name, algorithm_maker make);

}  // namespace troupe::internal
