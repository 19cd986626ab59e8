#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <troupe/error.hpp>
#include <vector>

namespace troupe {
namespace internal {
struct cluster_view;
}

using metric_labels = std::map<std::string, std::string>;

/// A line of `/metrics`.
struct metric_sample {
  std::string name;
  metric_labels labels;
  double value = 0;
};

/// What a job or a rank was doing at one moment. It never changes, is cheap to copy, and outlives
/// whatever gave it. Any thread may read it.
class telemetry_snapshot {
 public:
  explicit telemetry_snapshot(internal::cluster_view view);

  /// What `/status` and `/metrics` would serve.
  std::string status_json() const;
  std::string metrics_text() const;

  /// Sentences, the most important first. Never empty.
  std::vector<std::string> diagnosis() const;

  /// Where the node served its dashboard, such as `http://127.0.0.1:4000`. Empty if nowhere.
  std::string url() const;

  /// In the order of `metrics_text`.
  std::vector<metric_sample> samples() const;

  /// Adds up the metric's samples that have all these labels, which gives 0 if there is none.
  /// Throws `troupe::error` if there is no such metric, or it has no such label.
  double sum(std::string_view name, const metric_labels& labels = {}) const;

 private:
  struct state;

  std::shared_ptr<const state> state_;
};

}  // namespace troupe
