#pragma once

// Works out how a model's new features can start with no effect, and still be learnt. A new key
// reads as zeros until its first update, so the weights that read it can start as usual. Weights
// that read anything else start at zero. Were both zero, neither would ever get a gradient.

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "learning/continuing/column_labels.hpp"

namespace troupe::internal {

struct neutral_start {
  /// For each of the graph's layers and each of its `input_runs`: whether those columns are new,
  /// and zero in the first step.
  std::vector<std::vector<bool>> zero_inputs;
  /// New layers whose weights and bias must make their output zero.
  std::set<std::size_t> silenced;
};

/// `labels` are those of `later`. `loaded_keys` has, for each of its tables, the folded names of
/// the features whose rows it may load. Refuses a model in which a new feature must have an effect.
neutral_start plan_neutral_start(const model_side& later, std::span<const column_runs> labels,
                                 std::span<const std::set<std::string>> loaded_keys);

}  // namespace troupe::internal
