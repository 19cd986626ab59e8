#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

void write_wide_deep(recipe_draft& draft) {
  const std::string body =
      draft.layers.hidden("hidden", draft.features.row(), draft.options.hidden());
  draft.add_heads([&](const std::string& suffix, std::int64_t outputs) {
    layer_names terms = draft.features.linear_terms(suffix, outputs);
    terms.push_back(draft.layers.linear("deep" + suffix, body, outputs, false));
    return terms;
  });
}

}  // namespace

recipe_type wide_deep_recipe() {
  return {.name = "wide_deep",
          .description = "Wide & Deep: a linear model plus hidden layers on the embeddings.",
          .write = write_wide_deep};
}

}  // namespace troupe::internal
