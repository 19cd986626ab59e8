#include "config/part.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

/// Each is defined in the file of its name.
static std::vector<recipe_type> list_recipes() {
  std::vector<recipe_type> types;
  TROUPE_ADD_PART(types, logistic_recipe);
  TROUPE_ADD_PART(types, fm_recipe);
  TROUPE_ADD_PART(types, wide_deep_recipe);
  TROUPE_ADD_PART(types, deepfm_recipe);
  TROUPE_ADD_PART(types, dlrm_recipe);
  TROUPE_ADD_PART(types, dcn_v2_recipe);
  TROUPE_ADD_PART(types, din_recipe);
  TROUPE_ADD_PART(types, mmoe_recipe);
  TROUPE_ADD_PART(types, two_tower_recipe);

  for (recipe_type& type : types) {
    if (type.reads_labels)
      type.options.push_back(&tasks_keys());
  }
  return types;
}

std::span<const recipe_type> recipe_types() {
  static const std::vector<recipe_type> all = list_recipes();
  return all;
}

namespace {

constexpr selector_option recipe_selector{"type", "A ready-made model, in place of layers.",
                                          [] { return parts_of(recipe_types()); }};

}  // namespace

constinit const option_group recipe_keys{recipe_selector, common_recipe_keys};

recipe_type choose_recipe(section& model) {
  return choose_type(model, recipe_selector, recipe_types());
}

}  // namespace troupe::internal
