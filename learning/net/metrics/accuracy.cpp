#include <algorithm>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

/// A soft label is partly right either way.
double sum_correct_of_one_logit(const scored_rows& rows) {
  return rows.weighted_sum([&](std::size_t row) {
    const double label = rows.labels[row];
    return static_cast<float>(rows.predictions[row]) > 0.5F ? label : 1 - label;
  });
}

/// A tie goes to the lower class.
double sum_correct(const scored_rows& rows) {
  if (rows.task.width == 1)
    return sum_correct_of_one_logit(rows);
  return rows.weighted_sum([&](std::size_t row) {
    const std::span<const float> logits = rows.output_of(row);
    const auto likeliest = std::max_element(logits.begin(), logits.end()) - logits.begin();
    return likeliest == static_cast<std::ptrdiff_t>(rows.labels[row]) ? 1.0 : 0.0;
  });
}

}  // namespace

/// The share of rows whose most probable class is their label.
metric_type accuracy_metric() {
  return {.name = "accuracy",
          .better = better_when::higher,
          .applies = [](const prediction_task& task) { return task.classes > 0; },
          .sum = sum_correct};
}

}  // namespace troupe::internal
