#include "learning/net/metrics/metrics_json.hpp"

#include <algorithm>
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

std::vector<task_metrics> split_by_task(const named_metrics& metrics) {
  std::vector<task_metrics> tasks(1);
  for (const auto& [name, value] : metrics) {
    // A label may hold dots, but a metric's own name does not.
    const std::size_t dot = name.rfind('.');
    const bool has_task = name.starts_with(tasks_prefix) && dot > tasks_prefix.size();
    const std::string label =
        has_task ? name.substr(tasks_prefix.size(), dot - tasks_prefix.size()) : "";
    auto task = std::ranges::find(tasks, label, &task_metrics::label);
    if (task == tasks.end())
      task = tasks.insert(task, task_metrics{label, {}});
    task->metrics.emplace_back(has_task ? name.substr(dot + 1) : name, value);
  }
  return tasks;
}

void put_metrics(const named_metrics& metrics, nlohmann::ordered_json& object) {
  for (const task_metrics& task : split_by_task(metrics)) {
    nlohmann::ordered_json& own = task.label.empty() ? object : object["tasks"][task.label];
    for (const auto& [name, value] : task.metrics)
      own[name] = value;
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
