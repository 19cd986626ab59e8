#include "learning/net/metrics/group_ranking.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

std::optional<double> recall_of_group(std::span<const ranked_row> descending, std::size_t cutoff) {
  double all = 0;
  for (const ranked_row& row : descending)
    all += relevance_of(row);
  const auto no_discount = [](std::size_t /*place*/) { return 1.0; };
  return all > 0 ? relevance_in_top(descending, cutoff, no_discount) / all : 0.0;
}

}  // namespace

/// The share of a group's positive rows that are among its first K. A group with none scores 0, as
/// in scikit-learn's `recall_score`.
metric_type recall_metric() {
  return {.name = "recall",
          .better = better_when::higher,
          .has_cutoff = true,
          .applies = [](const prediction_task& task) { return task.classes == 2; },
          .from_group = recall_of_group};
}

}  // namespace troupe::internal
