#include <cmath>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

/// The root of the mean squared error of one value.
metric_type rmse_metric() {
  return {
      .name = "rmse",
      .better = better_when::lower,
      .applies = [](const prediction_task& task) { return task.form == loss_form::mean_square; },
      .from_loss = [](double loss, const prediction_task& /*task*/) { return std::sqrt(loss); }};
}

}  // namespace troupe::internal
