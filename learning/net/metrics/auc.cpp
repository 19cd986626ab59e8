#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

std::optional<double> area_under_curve(std::span<const class_weights> ascending) {
  class_weights below;
  double area = 0;
  for (const class_weights& held : ascending) {
    area += held.positive * (below.negative + held.negative / 2);
    below = {below.positive + held.positive, below.negative + held.negative};
  }
  if (below.positive == 0 || below.negative == 0)
    return std::nullopt;
  return area / (below.positive * below.negative);
}

/// The area under the ROC curve. Ties count half, and both classes need weight.
metric_type auc_metric() {
  return {.name = "auc",
          .better = better_when::higher,
          .applies = [](const prediction_task& task) { return task.classes == 2; },
          .from_ranking = area_under_curve};
}

}  // namespace troupe::internal
