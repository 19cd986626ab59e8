#include <algorithm>

#include "config/names.hpp"
#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

/// The feature that a sequence attends to. Null unless it has the keys of one that is no sequence.
const source* target_of(const feature_layers& features, const source& sequence) {
  const std::string& owner = sequence.parts.front().keys_of;
  const source* const target = owner.empty() ? nullptr : features.feature(owner);
  return std::ranges::count(features.sequences(), target) == 0 ? target : nullptr;
}

void require_attending_sequence(const recipe_draft& draft) {
  const std::vector<const source*>& sequences = draft.features.sequences();
  if (sequences.empty()) {
    throw draft.needs(
        "a sequence",
        R"(add one to data.features, such as {"name": "history", "type": "sequence", )"
        R"("length": 20, "keys_of": "item"}, where item is the id of the thing to be scored)");
  }
  const auto attends = [&](const source* each) {
    return target_of(draft.features, *each) != nullptr;
  };
  if (std::ranges::none_of(sequences, attends)) {
    throw draft.needs(
        "a feature for a sequence to attend to",
        fmt::format(R"(give "{}" a "keys_of" that names the id of the thing to be scored)",
                    excerpt(sequences.front()->name)));
  }
}

void write_din(recipe_draft& draft) {
  require_attending_sequence(draft);
  feature_layers& features = draft.features;
  layer_names parts = features.all_but_sequences();
  for (const source* sequence : features.sequences()) {
    const source* const target = target_of(features, *sequence);
    if (target == nullptr) {
      parts.push_back(features.embed(*sequence));
      continue;
    }
    const std::string query = features.embed(*target);
    const std::string pooled =
        features.read_table(name_after(sequence->name, "attention"), "attention_pooling", *sequence,
                            {query}, recipe_json::object());
    parts.push_back(pooled);
    parts.push_back(
        draft.layers.add(name_after(sequence->name, "product"), "multiply", {pooled, query}));
  }
  const std::string row = draft.layers.add("features", "concat", parts);
  draft.add_linear_heads(draft.layers.hidden("hidden", row, draft.options.hidden()));
}

}  // namespace

recipe_type din_recipe() {
  return {.name = "din",
          .description =
              "Deep Interest Network: each sequence attends to the feature that its keys_of names.",
          .write = write_din,
          .defaults = {.dropout = 0, .batch_norm = false}};
}

}  // namespace troupe::internal
