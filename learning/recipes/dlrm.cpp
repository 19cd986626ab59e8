#include <array>

#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

void write_dlrm(recipe_draft& draft) {
  feature_layers& features = draft.features;
  const bool has_numbers = features.numbers() != nullptr;
  if (!has_numbers && features.vector_count() < 2) {
    throw draft.needs("two features or fields to pair",
                      "add one to data.features, or choose wide_deep");
  }
  // Without numbers the hidden layers would see nothing but products, so they get the embeddings.
  const std::int64_t dim = draft.options.dim();
  const std::string plain =
      has_numbers ? draft.layers.hidden("bottom", features.flat_numbers(), std::array{4 * dim, dim})
                  : features.row();
  layer_names others = features.vector_count() == 0 ? features.number_factors() : layer_names{};
  if (has_numbers)
    others.push_back(plain);
  const std::string vectors = features.vectors(others);
  const std::string pairs = draft.layers.add("pairs", "dot_interaction", {vectors});
  const std::string both = draft.layers.add("interactions", "concat", {plain, pairs});
  draft.add_linear_heads(draft.layers.hidden("hidden", both, draft.options.hidden()));
}

}  // namespace

recipe_type dlrm_recipe() {
  return {.name = "dlrm",
          .description =
              "DLRM: hidden layers on the dot products of all pairs of embeddings, among which the "
              "numbers count as one.",
          .write = write_dlrm};
}

}  // namespace troupe::internal
