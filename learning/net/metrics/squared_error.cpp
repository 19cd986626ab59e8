#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

double squared_error_of_row(double loss, const prediction_task& task) {
  return task.form == loss_form::mean_square ? loss * static_cast<double>(task.width) : loss;
}

}  // namespace

/// Of a reconstruction, summed over a row's values, so that RBMs and autoencoders compare.
metric_type squared_error_metric() {
  return {.name = "squared_error",
          .better = better_when::lower,
          .applies =
              [](const prediction_task& task) {
                return !task.has_labels && task.form != loss_form::log_loss;
              },
          .from_loss = squared_error_of_row};
}

}  // namespace troupe::internal
