#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

double sum_labels(const scored_rows& rows) {
  return rows.weighted_sum([&](std::size_t row) { return rows.labels[row]; });
}

}  // namespace

metric_type mean_label_metric() {
  return {.name = "mean_label",
          .is_headline = false,
          .applies = [](const prediction_task& task) { return task.predicts_one_number(); },
          .sum = sum_labels};
}

}  // namespace troupe::internal
