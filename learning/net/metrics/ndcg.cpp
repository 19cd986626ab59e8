#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "learning/net/metrics/group_ranking.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

double discount_of_place(std::size_t place) {
  return 1 / std::log2(static_cast<double>(place) + 2);
}

std::optional<double> ndcg_of_group(std::span<const ranked_row> descending, std::size_t cutoff) {
  std::vector<double> best(std::min(cutoff, descending.size()));
  std::vector<double> relevances(descending.size());
  std::ranges::transform(descending, relevances.begin(), relevance_of);
  std::partial_sort_copy(relevances.begin(), relevances.end(), best.begin(), best.end(),
                         std::greater{});
  double ideal = 0;
  for (std::size_t place = 0; place < best.size(); ++place)
    ideal += discount_of_place(place) * best[place];
  return ideal > 0 ? relevance_in_top(descending, cutoff, discount_of_place) / ideal : 0.0;
}

}  // namespace

/// The normalised discounted cumulative gain, as scikit-learn's `ndcg_score` has it: a row's gain
/// is its label, and a group with no gain scores 0.
metric_type ndcg_metric() {
  return {.name = "ndcg",
          .better = better_when::higher,
          .has_cutoff = true,
          .applies = [](const prediction_task& task) { return task.predicts_one_number(); },
          .from_group = ndcg_of_group};
}

}  // namespace troupe::internal
