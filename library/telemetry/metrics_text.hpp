#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

struct metric_family {
  /// Only a counter's ends in `_total`.
  std::string name;
  std::vector<std::string_view> labels;
  std::string_view help;
  /// By the texts of `labels`.
  std::map<std::vector<std::string>, double> series;
};

/// Every metric that `docs/monitoring.md` lists, also those of which the view has no series.
std::vector<metric_family> metric_families(const cluster_view& view);

/// What `/metrics` serves: those that have series, in Prometheus's text format.
std::string metrics_text(const cluster_view& view);

/// Prometheus refuses a whole scrape for one label that is not UTF-8, so such a name has its bytes
/// beyond ASCII written as `\xNN`. Any other stays as it is.
std::string label_text(std::string name);

}  // namespace troupe::internal
