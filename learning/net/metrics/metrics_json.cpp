#include "learning/net/metrics/metrics_json.hpp"

#include <nlohmann/json.hpp>

namespace troupe::internal {
namespace {

constexpr std::string_view tasks_prefix = "tasks.";

void add_numbers_of(const nlohmann::ordered_json& object, const std::string& prefix,
                    named_metrics& out) {
  for (const auto& member : object.items()) {
    if (member.value().is_number())
      out.emplace_back(prefix + member.key(), member.value().get<double>());
  }
}

}  // namespace

void put_metrics(const named_metrics& metrics, nlohmann::ordered_json& object) {
  for (const auto& [name, value] : metrics) {
    // A label may hold dots, but a metric's own name does not.
    const std::size_t dot = name.rfind('.');
    if (name.starts_with(tasks_prefix) && dot > tasks_prefix.size())
      object["tasks"][name.substr(tasks_prefix.size(), dot - tasks_prefix.size())]
            [name.substr(dot + 1)] = value;
    else
      object[name] = value;
  }
}

named_metrics metrics_in(const nlohmann::ordered_json& object) {
  named_metrics metrics;
  add_numbers_of(object, "", metrics);
  if (object.contains("tasks")) {
    for (const auto& task : object["tasks"].items())
      add_numbers_of(task.value(), std::string(tasks_prefix) + task.key() + ".", metrics);
  }
  return metrics;
}

}  // namespace troupe::internal
