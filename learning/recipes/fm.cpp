#include "learning/recipes/fm.hpp"

namespace troupe::internal {
namespace {

/// LIBSVM's keys have no fields, and pair with each other all the same.
std::string pairs_of_keys(recipe_draft& draft, bool is_summed) {
  if (is_summed) {
    return draft.features.read_table("pairs", "fm", *draft.features.keys(), {},
                                     recipe_json::object());
  }
  const std::string sum = draft.layers.add("sum", "flatten", {draft.features.vectors({})});
  return draft.layers.add("pairs", "multiply", {sum, sum});
}

std::string pairs_of_numbers(recipe_draft& draft, bool is_summed) {
  const layer_names factors = draft.features.number_factors();
  return is_summed ? draft.layers.add("pairs", "fm", {draft.features.vectors(factors)})
                   : draft.layers.add("pairs", "multiply", factors);
}

std::string pairs_of_fields(recipe_draft& draft, bool is_summed) {
  feature_layers& features = draft.features;
  if (features.vector_count() == 0)
    return pairs_of_numbers(draft, is_summed);
  layer_names others;
  // Each number times a vector of its own, summed, which pairs every number with every key.
  if (features.numbers() != nullptr) {
    others.push_back(
        draft.layers.linear("number_vector", features.flat_numbers(), draft.options.dim(), false));
  }
  if (features.vector_count() + others.size() < 2) {
    throw draft.needs("two features to pair",
                      "add one to data.features, or choose logistic or wide_deep");
  }
  return draft.layers.add("pairs", is_summed ? "fm" : "dot_interaction",
                          {features.vectors(others)});
}

void write_fm(recipe_draft& draft) {
  draft.add_heads(add_factorisation(draft));
}

}  // namespace

head_writer add_factorisation(recipe_draft& draft) {
  // One sum cannot serve several outputs, so each then weighs the pairs for itself.
  const bool is_summed = draft.input.tasks.size() == 1 && draft.input.tasks.front().outputs == 1;
  const source* const keys = draft.features.keys();
  const bool has_fields =
      keys == nullptr || !keys->parts.empty() || draft.features.vector_count() > 1;
  const std::string pairs =
      has_fields ? pairs_of_fields(draft, is_summed) : pairs_of_keys(draft, is_summed);
  return [&draft, is_summed, pairs](const std::string& suffix, std::int64_t outputs) {
    layer_names terms = draft.features.linear_terms(suffix, outputs);
    terms.push_back(
        is_summed ? pairs : draft.layers.linear("weighed_pairs" + suffix, pairs, outputs, false));
    return terms;
  };
}

recipe_type fm_recipe() {
  return {.name = "fm",
          .description =
              "A factorisation machine: a linear model plus the dot products of all pairs of "
              "embeddings.",
          .write = write_fm,
          .rates = {.dense = 0.01, .tables = 0.01, .table_decay = 0}};
}

}  // namespace troupe::internal
