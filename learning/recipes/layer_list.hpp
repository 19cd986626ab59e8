#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/recipes/recipe_options.hpp"

namespace troupe::internal {

/// It keeps its keys in the order in which they were set, for people to read.
using recipe_json = nlohmann::ordered_json;

using layer_names = std::vector<std::string>;

/// The `model.layers` that a recipe writes. Each function that adds layers returns the name of the
/// last. A name that a source or a layer has already gains underscores, so that it hides nothing.
class layer_list {
 public:
  /// `options` must outlive it.
  layer_list(std::span<const source> sources, recipe_options& options);

  std::string free_name(std::string wanted) const;

  std::string add(const std::string& name, std::string_view type, const layer_names& inputs,
                  const recipe_json& keys = recipe_json::object());

  /// As `add`, for a layer that others must find by its name. It may have a feature's, if it
  /// depends on that feature and no later layer reads the feature.
  std::string add_exactly(const std::string& name, std::string_view type, const layer_names& inputs,
                          const recipe_json& keys = recipe_json::object());

  /// Its weights are Xavier's.
  std::string linear(const std::string& name, const std::string& input, std::int64_t units,
                     bool has_bias = true);

  /// For each width: `linear`, perhaps `batch_norm`, `relu` and perhaps `dropout`. They are called
  /// `PREFIX1`, `PREFIX1_norm` and so on. Without widths it gives `input`.
  std::string hidden(const std::string& prefix, std::string input,
                     std::span<const std::int64_t> widths);

  /// The sum of the terms, which for one is that term.
  std::string sum(const std::string& name, const layer_names& terms);

  void start_bias_at(const std::string& layer, double value);

  const recipe_json& json() const { return layers_; }

 private:
  recipe_options* options_;
  std::set<std::string> taken_;
  recipe_json layers_ = recipe_json::array();
};

/// The name of a feature or a label, made fit to be part of a layer's.
std::string printable_name(std::string_view name);

/// Such as `history_embedding`.
std::string name_after(std::string_view feature, std::string_view role);

/// A layer's `parameters`, which make its `weight` start as Xavier's.
recipe_json xavier_weights();

/// A tensor's `init`.
recipe_json constant_init(double value);

}  // namespace troupe::internal
