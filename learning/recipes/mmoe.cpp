#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

namespace mmoe_keys {
constexpr integer_option experts{"experts", "How many experts the labels share.", {2, 64}, 4};
}  // namespace mmoe_keys

void write_mmoe(recipe_draft& draft) {
  const std::int64_t count = mmoe_keys::experts.read(draft.model);
  const std::vector<std::int64_t> widths = draft.options.hidden();
  if (widths.empty())
    throw draft.model.refuse("hidden",
                             "mmoe's experts need a hidden layer; give one, such as [64]");
  // Of several hidden layers, each label has the last to itself.
  const std::size_t shared = widths.size() == 1 ? 1 : widths.size() - 1;
  layer_list& layers = draft.layers;
  const std::string row = draft.features.row();
  layer_names experts;
  for (std::int64_t number = 1; number <= count; ++number) {
    experts.push_back(layers.hidden(fmt::format("expert{}_hidden", number), row,
                                    std::span{widths}.first(shared)));
  }
  draft.add_heads([&](const std::string& suffix, std::int64_t outputs) {
    const std::string gate = layers.linear("gate" + suffix, row, count, false);
    layer_names inputs{layers.add("shares" + suffix, "softmax", {gate})};
    inputs.insert(inputs.end(), experts.begin(), experts.end());
    const std::string tower =
        layers.hidden("tower" + suffix, layers.add("mixture" + suffix, "mixture", inputs),
                      std::span{widths}.subspan(shared));
    return layer_names{layers.linear("out" + suffix, tower, outputs)};
  });
}

}  // namespace

recipe_type mmoe_recipe() {
  return {.name = "mmoe",
          .description =
              "Multi-gate mixture of experts: each label has a gate that mixes shared experts.",
          .options = {mmoe_keys::experts},
          .write = write_mmoe};
}

}  // namespace troupe::internal
