#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

/// For each of `labels` that is a number, its weighted mean and deviation in some blocks from all
/// over `rows`, rounded.
std::vector<std::optional<label_scale>> measure_labels(const dataset& rows,
                                                       std::span<const task_label> labels);

}  // namespace troupe::internal
