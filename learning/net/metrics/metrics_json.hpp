#pragma once

// In files and results, the metric `tasks.LABEL.NAME` stands in the object `tasks`, under `LABEL`.

#include <nlohmann/json_fwd.hpp>

#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Adds them to an object.
void put_metrics(const named_metrics& metrics, nlohmann::ordered_json& object);

/// An object's numbers, and those of its tasks.
named_metrics metrics_in(const nlohmann::ordered_json& object);

}  // namespace troupe::internal
