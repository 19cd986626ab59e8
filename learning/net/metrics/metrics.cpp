#include "learning/net/metrics/metrics.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

void add_head_totals(head_totals& sum, const head_totals& more) {
  sum.loss += more.loss;
  sum.weight += more.weight;
  sum.sums.resize(std::max(sum.sums.size(), more.sums.size()));
  for (std::size_t metric = 0; metric < more.sums.size(); ++metric)
    sum.sums[metric] += more.sums[metric];
}

}  // namespace

void operator+=(loss_totals& sum, const loss_totals& more) {
  sum.loss += more.loss;
  sum.weight += more.weight;
  sum.rows += more.rows;
  sum.heads.resize(std::max(sum.heads.size(), more.heads.size()));
  for (std::size_t head = 0; head < more.heads.size(); ++head)
    add_head_totals(sum.heads[head], more.heads[head]);
}

std::optional<double> value_of(const named_metrics& metrics, std::string_view name) {
  const auto found = std::ranges::find(metrics, name, &named_metrics::value_type::first);
  return found == metrics.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace troupe::internal
