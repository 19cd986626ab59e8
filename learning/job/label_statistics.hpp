#pragma once

#include <span>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

/// For each of `labels`, from the weighted rows of some blocks from all over `rows`, and rounded.
std::vector<label_statistics> measure_labels(const dataset& rows,
                                             std::span<const task_label> labels);

}  // namespace troupe::internal
