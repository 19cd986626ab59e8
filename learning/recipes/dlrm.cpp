#include <array>

#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

void write_dlrm(recipe_draft& draft) {
  feature_layers& features = draft.features;
  const bool has_numbers = features.numbers() != nullptr;
  if (features.vector_count() + (has_numbers ? 1 : 0) < 2) {
    throw draft.needs("two features or fields to pair, one of them with keys",
                      "add an id to data.features, or a bucket of a number, or choose wide_deep");
  }
  // Without numbers the hidden layers would see nothing but products, so they get the embeddings.
  const std::int64_t dim = draft.options.dim();
  const std::string plain =
      has_numbers ? draft.layers.hidden("bottom", features.flat_numbers(), std::array{4 * dim, dim})
                  : features.row();
  const std::string vectors = features.vectors(has_numbers ? layer_names{plain} : layer_names{});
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
