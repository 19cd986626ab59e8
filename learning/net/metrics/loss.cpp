#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

/// The weighted mean of what training minimises.
metric_type loss_metric() {
  return {.name = "loss",
          .better = better_when::lower,
          .applies = [](const prediction_task& /*task*/) { return true; },
          .from_loss = [](double loss, const prediction_task& /*task*/) { return loss; }};
}

}  // namespace troupe::internal
