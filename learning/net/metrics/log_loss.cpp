#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

/// The loss, under the name by which other tools know it.
metric_type log_loss_metric() {
  return {.name = "log_loss",
          .better = better_when::lower,
          .is_headline = false,
          .repeats_loss = true,
          .applies = [](const prediction_task& task) { return task.form == loss_form::log_loss; },
          .from_loss = [](double loss, const prediction_task& /*task*/) { return loss; }};
}

}  // namespace troupe::internal
