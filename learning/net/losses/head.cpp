#include "learning/net/losses/head.hpp"

namespace troupe::internal {
namespace {

/// Calls `visit(prefix of its name, head, place in metric_types)` for each metric of each head.
template <class Visit>
void for_head_metrics(std::span<const model_head> heads, Visit visit) {
  const std::span<const metric_type> types = metric_types();
  for (std::size_t head = 0; head < heads.size(); ++head) {
    const std::string prefix = heads.size() == 1 ? "" : fmt::format("tasks.{}.", heads[head].name);
    for (std::size_t metric = 0; metric < types.size(); ++metric) {
      if (types[metric].applies(heads[head].loss->task()))
        visit(prefix, head, metric);
    }
  }
}

/// For a metric that follows from the totals.
std::optional<double> metric_of_head(const evaluation& result, std::size_t head,
                                     const prediction_task& task, std::size_t metric) {
  if (head >= result.totals.heads.size() || result.totals.heads[head].weight == 0)
    return std::nullopt;
  const head_totals& totals = result.totals.heads[head];
  const metric_type& type = metric_types()[metric];
  if (type.from_loss != nullptr)
    return type.from_loss(totals.loss / totals.weight, task);
  if (type.sum != nullptr && metric < totals.sums.size())
    return totals.sums[metric] / totals.weight;
  return std::nullopt;
}

}  // namespace

named_metrics metrics_of(std::span<const model_head> heads, const evaluation& result) {
  named_metrics named;
  if (heads.size() > 1 && result.totals.weight > 0)
    named.emplace_back("loss", result.totals.loss / result.totals.weight);
  for_head_metrics(heads, [&](const std::string& prefix, std::size_t head, std::size_t metric) {
    const metric_type& type = metric_types()[metric];
    if (const auto value = metric_of_head(result, head, heads[head].loss->task(), metric))
      named.emplace_back(prefix + std::string(type.name), *value);
    for (const ranked_metric& each : result.ranked) {
      if (each.head == head && find_metric(each.name) == &type)
        named.emplace_back(prefix + each.name, each.value);
    }
  });
  return named;
}

std::vector<std::string> metric_names(std::span<const model_head> heads,
                                      std::span<const std::uint32_t> cutoffs) {
  std::vector<std::string> names;
  if (heads.size() > 1)
    names.emplace_back("loss");
  for_head_metrics(heads, [&](const std::string& prefix, std::size_t /*head*/, std::size_t metric) {
    const metric_type& type = metric_types()[metric];
    if (type.has_cutoff) {
      for (const std::uint32_t cutoff : cutoffs)
        names.push_back(prefix + name_at(type, cutoff));
    } else if (type.from_group == nullptr || !cutoffs.empty()) {
      names.push_back(prefix + std::string(type.name));
    }
  });
  return names;
}

}  // namespace troupe::internal
