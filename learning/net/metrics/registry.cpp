#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "config/job.hpp"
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
  TROUPE_ADD_PART(types, group_auc_metric);
  TROUPE_ADD_PART(types, ndcg_metric);
  TROUPE_ADD_PART(types, recall_metric);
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
  const auto found = std::ranges::find(types, name.substr(0, name.find('@')), &metric_type::name);
  return found == types.end() ? nullptr : &*found;
}

std::string name_at(const metric_type& type, std::uint32_t cutoff) {
  return type.has_cutoff ? fmt::format("{}@{}", type.name, cutoff) : std::string(type.name);
}

std::optional<std::uint32_t> cutoff_in(std::string_view name) {
  const std::string_view digits = name.substr(name.rfind('@') + 1);
  std::uint32_t cutoff = 0;
  const char* const end = digits.data() + digits.size();
  const bool is_number = std::from_chars(digits.data(), end, cutoff).ptr == end;
  return is_number && cutoff >= 1 && cutoff <= most_cutoff ? std::optional{cutoff} : std::nullopt;
}

std::vector<std::string_view> early_stopping_metrics() {
  std::vector<std::string_view> names;
  for (const metric_type& type : metric_types()) {
    if (type.better != better_when::neither && !type.has_cutoff)
      names.push_back(type.name);
  }
  return names;
}

std::string early_stopping_pattern() {
  std::vector<std::string> forms;
  for (const metric_type& type : metric_types()) {
    if (type.better != better_when::neither)
      forms.push_back(fmt::format("{}{}", type.name, type.has_cutoff ? "@[1-9][0-9]*" : ""));
  }
  return fmt::format(R"(^(tasks\..+\.)?({})$)", fmt::join(forms, "|"));
}

named_metrics headline_metrics(named_metrics metrics) {
  std::erase_if(metrics, [](const auto& metric) {
    const metric_type* const type = find_metric(metric.first);
    return type == nullptr || !type->is_headline;
  });
  return metrics;
}

}  // namespace troupe::internal
