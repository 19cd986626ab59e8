#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

void write_logistic(recipe_draft& draft) {
  draft.add_heads([&](const std::string& suffix, std::int64_t outputs) {
    return draft.features.linear_terms(suffix, outputs);
  });
}

}  // namespace

recipe_type logistic_recipe() {
  return {.name = "logistic",
          .description = "A linear model: a weight for each key and each number.",
          .write = write_logistic,
          .rates = {.dense = 0.01, .tables = 0.01, .table_decay = 0}};
}

}  // namespace troupe::internal
