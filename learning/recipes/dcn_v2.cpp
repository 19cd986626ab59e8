#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

namespace dcn_keys {
constexpr integer_option cross_layers{
    "cross_layers", "How many cross layers stand beside the hidden ones.", {1, 64}, 3};
}  // namespace dcn_keys

void write_dcn_v2(recipe_draft& draft) {
  const std::int64_t count = dcn_keys::cross_layers.read(draft.model);
  const std::string row = draft.features.row();
  const recipe_json keys{{"parameters", xavier_weights()}};
  std::string body = draft.layers.add("cross1", "cross", {row}, keys);
  for (std::int64_t number = 2; number <= count; ++number)
    body = draft.layers.add(fmt::format("cross{}", number), "cross", {row, body}, keys);
  if (const std::vector<std::int64_t> widths = draft.options.hidden(); !widths.empty())
    body = draft.layers.add("both", "concat", {body, draft.layers.hidden("hidden", row, widths)});
  draft.add_linear_heads(body);
}

}  // namespace

recipe_type dcn_v2_recipe() {
  return {.name = "dcn_v2",
          .description = "DCN-V2: cross layers and hidden layers, side by side on the embeddings.",
          .options = {dcn_keys::cross_layers},
          .write = write_dcn_v2};
}

}  // namespace troupe::internal
