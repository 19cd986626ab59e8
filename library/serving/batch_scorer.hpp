#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "library/serving/requests/responder.hpp"
#include "library/serving/serving_metrics.hpp"

namespace troupe::internal {

/// What one scoring thread works with.
class batch_scorer {
 public:
  explicit batch_scorer(serving_metrics& metrics) : metrics_(metrics) {}

  /// Gives each its reply, which is a 500 if memory runs out. Lets go of any other model, also if
  /// `batch` is empty.
  void answer(const std::shared_ptr<const served_model>& model, std::span<exchange* const> batch);

  /// For any thread. Brings the metrics of keys up to date, unless this is scoring; it then does
  /// that by itself, about every second.
  void report_keys_if_idle();

 private:
  void report_keys();

  serving_metrics& metrics_;
  std::mutex mutex_;
  std::shared_ptr<const served_model> model_;
  /// Made for the first batch of each model.
  std::optional<responder> responder_;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace troupe::internal
