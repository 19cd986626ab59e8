#pragma once

#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {

/// Adds the layers that a factorisation machine's tasks share, and gives what writes the rest for
/// each. Refuses features that make no pair.
head_writer add_factorisation(recipe_draft& draft);

}  // namespace troupe::internal
