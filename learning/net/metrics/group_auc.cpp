#include <algorithm>
#include <vector>

#include "learning/net/metrics/group_ranking.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

std::optional<double> auc_of_group(std::span<const ranked_row> descending, std::size_t /*cutoff*/) {
  std::vector<class_weights> ties;
  for_each_run(descending, are_tied, [&](std::size_t /*place*/, std::span<const ranked_row> tied) {
    class_weights& sum = ties.emplace_back();
    for (const ranked_row& row : tied) {
      const double weight = row.weight;
      sum = {sum.positive + weight * row.label, sum.negative + weight * (1.0 - row.label)};
    }
  });
  std::ranges::reverse(ties);
  return area_under_curve(ties);
}

}  // namespace

/// The mean of `auc` over the groups that have both classes.
metric_type group_auc_metric() {
  return {.name = "group_auc",
          .better = better_when::higher,
          .applies = [](const prediction_task& task) { return task.classes == 2; },
          .from_group = auc_of_group};
}

}  // namespace troupe::internal
