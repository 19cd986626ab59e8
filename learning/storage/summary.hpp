#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "learning/net/metrics/metrics.hpp"
#include "learning/storage/run_place.hpp"

namespace troupe::internal {

/// What the model gives on the validation or the test set.
struct set_result {
  std::uint64_t rows = 0;
  named_metrics metrics;

  /// None if the metric does not apply.
  std::optional<double> metric(std::string_view name) const { return value_of(metrics, name); }
};

/// The content of `summary.json`.
struct run_summary {
  /// `finished`, `stopped` or `failed`.
  std::string status;
  /// The steps that a checkpoint holds, and the rows and time that they took.
  std::uint64_t steps = 0;
  std::uint64_t samples = 0;
  double train_seconds = 0;
  std::uint64_t recoveries = 0;
  /// The bad rows in the data's files.
  std::uint64_t skipped_rows = 0;
  /// How many rows each sparse table has, once the job is finished.
  std::map<std::string, std::uint64_t> table_rows;
  std::optional<set_result> validation;
  std::optional<set_result> test;
  /// Why it failed.
  std::string error;
  /// Under early stopping: the step of the model that was kept, and whether patience ran out.
  std::optional<std::uint64_t> best_step;
  bool stopped_early = false;
  /// Of two classes, the label that `auc` and a probability refer to. Otherwise empty.
  std::string positive_class;
  /// The same by name, for several labels.
  std::map<std::string, std::string> positive_classes;

  double samples_per_second() const {
    return train_seconds > 0 ? static_cast<double>(samples) / train_seconds : 0;
  }
};

std::string to_json(const run_summary& summary);

/// Empty if the run has none.
std::string read_summary_text(const run_place& run);

/// None if the run has no summary that can be read.
std::optional<run_summary> read_summary(const run_place& run);

}  // namespace troupe::internal
