#pragma once

// A ready-made model is a recipe: a file in this folder that returns a `recipe_type`, and a line in
// `registry.cpp`. It writes an ordinary `model` section, and nothing below here knows of it.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/net/losses/tasks.hpp"
#include "learning/recipes/recipe_options.hpp"

namespace troupe::internal {

struct recipe_draft;

/// Adam's settings, for a job that names no optimizer.
struct recipe_rates {
  double dense = 0.001;
  double tables = 0.001;
  double table_decay = 0.001;
};

/// A value of `model.type`.
struct recipe_type {
  std::string_view name;
  std::string_view description;
  /// Its own, beside `common_recipe_keys`.
  option_list options;
  /// Reads those options, and adds the layers. Refuses features that do not suit it.
  void (*write)(recipe_draft& draft) = nullptr;
  /// The largest batch that it gets unasked.
  std::uint64_t most_batch_rows = 4096;
  recipe_settings defaults;
  /// If not, it has no tasks, and puts its own loss in `recipe_draft::keys`.
  bool reads_labels = true;
  recipe_rates rates;
};

std::span<const recipe_type> recipe_types();

/// `model.type`, and with it the options of each.
extern const option_group recipe_keys;

/// Reads `type`.
recipe_type choose_recipe(section& model);

/// Where the values of a label that is a number lie.
struct label_scale {
  double mean = 0;
  double deviation = 1;
};

/// What the training rows say of a label before any feature is read.
struct label_statistics {
  /// If it is a number.
  std::optional<label_scale> scale;
  /// If it has two classes.
  double log_odds = 0;
};

/// What the rest of a job means for its recipe.
struct recipe_input {
  std::span<const source> sources;
  /// None unless the recipe `reads_labels`.
  std::vector<model_task> tasks;
  /// For each task. Empty if they are not known.
  std::vector<label_statistics> labels;
  /// The JSON of `train.optimizer`, and that of the tables if they are to have another.
  std::string optimizer;
  std::string table_optimizer;
};

struct expanded_recipe {
  /// A `model` section with `layers`, as JSON with a line for each layer.
  std::string model;
  /// Lines for the user.
  std::vector<std::string> notes;
};

/// Reads and finishes `model`, which has a `type`, and from which the tasks have been read.
expanded_recipe expand_recipe(section model, const recipe_input& input);

}  // namespace troupe::internal
