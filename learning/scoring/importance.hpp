#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// What it costs to shuffle one feature among the rows.
struct feature_importance {
  std::string feature;
  /// By how much each headline metric gets worse.
  named_metrics costs;
};

/// Refuses a model whose data has no features that could be told apart.
void require_named_features(const saved_model& saved);

/// For each feature that the model is given, the most costly in loss first. All are shuffled by one
/// fixed permutation of `rows`, which must all have weight.
std::vector<feature_importance> measure_importance(const saved_model& saved, const batch& rows,
                                                   std::span<const std::uint32_t> cutoffs);

}  // namespace troupe::internal
