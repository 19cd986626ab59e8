#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

double sum_predictions(const scored_rows& rows) {
  return rows.weighted_sum([&](std::size_t row) { return rows.predictions[row]; });
}

}  // namespace

/// Beside `mean_label`, it shows whether the model is calibrated.
metric_type mean_prediction_metric() {
  return {.name = "mean_prediction",
          .is_headline = false,
          .applies = [](const prediction_task& task) { return task.predicts_one_number(); },
          .sum = sum_predictions};
}

}  // namespace troupe::internal
