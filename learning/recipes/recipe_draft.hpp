#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "learning/recipes/feature_layers.hpp"
#include "learning/recipes/layer_list.hpp"
#include "learning/recipes/recipe.hpp"

namespace troupe::internal {

/// Adds the layers of one task, with `suffix` at the end of their names, and gives those whose sum
/// is its output. The first of those has a bias.
using head_writer = std::function<layer_names(const std::string& suffix, std::int64_t outputs)>;

/// The `model` section that a recipe is writing. Its members refer to each other.
struct recipe_draft {
  recipe_draft(section& job_model, const recipe_type& type, const recipe_input& given);
  recipe_draft(const recipe_draft&) = delete;
  recipe_draft& operator=(const recipe_draft&) = delete;

  /// Calls `write` for each task, and ends its head.
  void add_heads(const head_writer& write);

  /// For each task, a last `linear` layer on `body`.
  void add_linear_heads(const std::string& body);

  /// For features that do not suit the recipe: `model.type: NAME needs WHAT; ADVICE`. The advice
  /// is about `data.features`, and gives way to another for a format that has none.
  error needs(std::string_view what, std::string_view advice) const;

  /// The job's section, for the recipe's own options.
  section& model;
  std::string_view name;
  const recipe_input& input;
  recipe_options options;
  layer_list layers;
  feature_layers features;
  /// For each task, its last layer.
  layer_names heads;
  /// The section's keys beside `layers`.
  recipe_json keys = recipe_json::object();
};

}  // namespace troupe::internal
