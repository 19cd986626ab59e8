#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

/// A tie goes to the lower class, as it does for accuracy.
std::size_t classes_ahead_of(std::size_t label, std::span<const float> logits) {
  std::size_t count = 0;
  for (std::size_t other = 0; other < logits.size(); ++other)
    count += other < label ? logits[other] >= logits[label] : logits[other] > logits[label];
  return count;
}

double sum_in_top_k(const scored_rows& rows) {
  return rows.weighted_sum([&](std::size_t row) {
    const auto label = static_cast<std::size_t>(rows.labels[row]);
    return classes_ahead_of(label, rows.output_of(row)) < rows.task.top_k ? 1.0 : 0.0;
  });
}

}  // namespace

/// The share of rows whose label is among the `model.top_k` most probable classes.
metric_type top_k_accuracy_metric() {
  return {.name = "top_k_accuracy",
          .better = better_when::higher,
          .applies = [](const prediction_task& task) { return task.top_k > 0; },
          .sum = sum_in_top_k};
}

}  // namespace troupe::internal
