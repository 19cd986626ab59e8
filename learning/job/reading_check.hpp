#pragma once

#include <span>

#include "learning/data/preprocessor.hpp"
#include "learning/net/starting_values.hpp"

namespace troupe::internal {

/// Refuses weights that were trained on other inputs or classes than `model` gives them. `weights`
/// are the files that `initial` was made from, and `ours` reads this job's data.
void require_read_alike(std::span<const named_weights> weights, const graph& model,
                        const starting_values& initial, const preprocessor& ours);

}  // namespace troupe::internal
