#pragma once

// What a job with a ready-made model gets for the keys of `train` that it leaves out. They may
// depend on the data, but never on the cluster. docs/training.md has them in a table.

#include <cstdint>
#include <string>

#include "config/job.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

inline constexpr double usual_validation_share = 0.1;

/// Before the data is opened: sets `data.split.validation` if the job is to stop early by default
/// and has nothing to validate on. Returns whether it did.
bool hold_out_validation(job& spec);

/// Fills in `spec.train`, and returns the optimizer of the tables as JSON. `loss_scale` is what the
/// labels' unit multiplies the loss by.
std::string complete_train(job& spec, const recipe_type& recipe, std::uint64_t training_rows,
                           double loss_scale);

}  // namespace troupe::internal
