#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "config/section.hpp"
#include "learning/net/losses/loss.hpp"
#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// One of the things that a model predicts, as it is asked for.
struct head_spec {
  /// If there are several heads, its metrics are named `tasks.NAME.METRIC`.
  std::string name;
  /// The layer whose output it scores. A model's only head may leave it empty, for the last.
  std::string layer;
  /// Which of a row's labels it predicts.
  std::size_t label = 0;
  /// What its loss is multiplied by, in the sum that training minimises.
  double weight = 1;
  /// Holds `loss`, and the options of that loss.
  section options;
};

/// The same in a checked model.
struct model_head {
  std::string name;
  /// Index into `graph::layers`.
  std::size_t layer = 0;
  std::size_t label = 0;
  double weight = 1;
  std::shared_ptr<const loss_function> loss;
};

/// `loss`, and whichever other metrics apply. None if the rows have no weight.
named_metrics metrics_of(std::span<const model_head> heads, const evaluation& result);

/// The names that `metrics_of` gives if the rows suffice for every metric. Without `cutoffs`, the
/// rows are taken to have no groups.
std::vector<std::string> metric_names(std::span<const model_head> heads,
                                      std::span<const std::uint32_t> cutoffs = {});

}  // namespace troupe::internal
