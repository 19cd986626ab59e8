#pragma once

// What Workers report about their rows, and what becomes of it. These types travel in messages.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe::internal {

/// Weighted sums over rows, for one head of a model.
struct head_totals {
  double loss = 0;
  double weight = 0;
  /// Numbered as `metric_types` is, with 0 for a metric that sums nothing for this head.
  std::vector<double> sums;
};

/// Weighted sums over rows, which add across batches and workers.
struct loss_totals {
  /// What training minimises: the sum of each head's loss times the head's weight.
  double loss = 0;
  double weight = 0;
  double rows = 0;
  /// Numbered as the model's heads are. It may be empty if no row was scored.
  std::vector<head_totals> heads;
};

void operator+=(loss_totals& sum, const loss_totals& more);

/// A row as a head that predicts one number scored it. Metrics such as AUC are no sums, and need
/// all of these in one place.
struct ranked_row {
  /// Exactly as `troupe predict` gives it. With two classes, the probability of class 1.
  float prediction = 0;
  /// With two classes, the share of its weight that counts as class 1.
  float label = 0;
  float weight = 0;
  std::uint32_t head = 0;
  /// The key of its `data.group`, or 0 if it is in none.
  std::uint64_t group = 0;
};

/// The value of such a metric.
struct ranked_metric {
  std::uint32_t head = 0;
  std::string name;
  double value = 0;
};

/// Rows with neighbouring probabilities. A calibrated head has the two means close together.
struct calibration_bin {
  std::uint32_t head = 0;
  double mean_prediction = 0;
  double mean_label = 0;
  /// Of the weight of all rows.
  double share = 0;
};

/// What some rows gave, such as those of one set. `metrics_of` turns it into names and values.
struct evaluation {
  loss_totals totals;
  std::vector<ranked_metric> ranked;
  /// Head by head, and then ascending.
  std::vector<calibration_bin> calibration;
};

/// Metrics by the names that users see, in the order in which they are shown.
using named_metrics = std::vector<std::pair<std::string, double>>;

std::optional<double> value_of(const named_metrics& metrics, std::string_view name);

}  // namespace troupe::internal
