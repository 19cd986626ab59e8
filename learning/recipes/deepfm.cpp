#include "learning/recipes/fm.hpp"

namespace troupe::internal {
namespace {

void write_deepfm(recipe_draft& draft) {
  const std::string body =
      draft.layers.hidden("hidden", draft.features.row(), draft.options.hidden());
  const head_writer shallow_terms = add_factorisation(draft);
  draft.add_heads([&](const std::string& suffix, std::int64_t outputs) {
    layer_names terms = shallow_terms(suffix, outputs);
    terms.push_back(draft.layers.linear("deep" + suffix, body, outputs, false));
    return terms;
  });
}

}  // namespace

recipe_type deepfm_recipe() {
  return {.name = "deepfm",
          .description = "DeepFM: a factorisation machine plus hidden layers on its embeddings.",
          .write = write_deepfm};
}

}  // namespace troupe::internal
