#pragma once

// In files and results, the metric `tasks.LABEL.NAME` stands in the object `tasks`, under `LABEL`.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

struct task_metrics {
  /// Empty for those of the whole model.
  std::string label;
  /// Without `tasks.LABEL.` in their names.
  named_metrics metrics;
};

/// The whole model's come first, and then each task's.
std::vector<task_metrics> split_by_task(const named_metrics& metrics);

/// Adds them to an object.
void put_metrics(const named_metrics& metrics, nlohmann::ordered_json& object);

/// An object's numbers, and those of its tasks.
named_metrics metrics_in(const nlohmann::ordered_json& object);

}  // namespace troupe::internal
