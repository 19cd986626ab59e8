#include <algorithm>

#include "config/part.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

/// Each is defined in the file of its name.
static std::vector<metric_type> list_metric_types() {
  std::vector<metric_type> types;
  TROUPE_ADD_PART(types, loss_metric);
  TROUPE_ADD_PART(types, accuracy_metric);
  TROUPE_ADD_PART(types, auc_metric);
  TROUPE_ADD_PART(types, log_loss_metric);
  TROUPE_ADD_PART(types, rmse_metric);
  TROUPE_ADD_PART(types, squared_error_metric);
  TROUPE_ADD_PART(types, mean_prediction_metric);
  TROUPE_ADD_PART(types, mean_label_metric);
  TROUPE_ADD_PART(types, top_k_accuracy_metric);
  return types;
}

std::span<const metric_type> metric_types() {
  // Never freed, since a program's threads may still score rows while it exits.
  static const auto* const types = new std::vector<metric_type>(list_metric_types());
  return *types;
}

const metric_type* find_metric(std::string_view name) {
  // The name of a head may come first. Without a dot, this removes nothing.
  name.remove_prefix(name.rfind('.') + 1);
  const std::span<const metric_type> types = metric_types();
  const auto found = std::ranges::find(types, name, &metric_type::name);
  return found == types.end() ? nullptr : &*found;
}

std::vector<std::string_view> early_stopping_metrics() {
  std::vector<std::string_view> names;
  for (const metric_type& type : metric_types()) {
    if (type.better != better_when::neither)
      names.push_back(type.name);
  }
  return names;
}

named_metrics headline_metrics(named_metrics metrics) {
  std::erase_if(metrics, [](const auto& metric) {
    const metric_type* const type = find_metric(metric.first);
    return type == nullptr || !type->is_headline;
  });
  return metrics;
}

}  // namespace troupe::internal
