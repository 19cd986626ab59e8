#include "learning/recipes/feature_layers.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "learning/layers/table_options.hpp"
#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {

feature_layers::feature_layers(std::span<const source> sources, recipe_options& options,
                               layer_list& layers, std::string_view train_optimizer,
                               std::string_view table_optimizer)
    : options_(&options),
      layers_(&layers),
      train_optimizer_(train_optimizer),
      table_optimizer_(table_optimizer.empty() ? train_optimizer : table_optimizer),
      main_table_(layers.free_name("embedding")) {
  std::set<std::string_view> fields;
  for (const source& offered : sources) {
    const bool has_keys = offered.kind == source_kind::keys;
    if (offered.is_feature) {
      features_.emplace(folded_feature(offered.name), &offered);
      if (has_keys && !fields.contains(offered.name))
        sequences_.push_back(&offered);
    } else if (has_keys) {
      keys_ = &offered;
      for (const source_part& part : offered.parts)
        fields.insert(part.feature);
    } else {
      numbers_ = &offered;
    }
  }
}

const source* feature_layers::feature(std::string_view name) const {
  const auto found = features_.find(folded_feature(name));
  return found == features_.end() ? nullptr : found->second;
}

std::size_t feature_layers::vector_count() const {
  return sequences_.size() + (keys_ != nullptr ? element_count(keys_->row_shape) : 0);
}

std::int64_t feature_layers::dim_of(const source& keyed) {
  const std::int64_t own = keyed.is_feature ? keyed.parts.front().dim : 0;
  return own != 0 ? own : options_->dim();
}

std::string feature_layers::flat_numbers() {
  if (numbers_->row_shape.size() == 1)
    return numbers_->name;
  if (!readers_.contains(numbers_))
    readers_[numbers_] = layers_->add("flat", "flatten", {numbers_->name});
  return readers_[numbers_];
}

layer_names feature_layers::number_factors() {
  // From Xavier's weights, their product would start far from 0.
  const double deviation = 0.1 / std::sqrt(static_cast<double>(element_count(numbers_->row_shape)));
  recipe_json keys{{"units", options_->dim()}, {"bias", false}};
  keys["parameters"]["weight"]["init"] = {{"type", "normal"}, {"std", deviation}};
  const std::string numbers = flat_numbers();
  return {layers_->add("number_factor1", "linear", {numbers}, keys),
          layers_->add("number_factor2", "linear", {numbers}, keys)};
}

std::string feature_layers::embed(const source& keyed) {
  if (!readers_.contains(&keyed)) {
    const bool is_sequence = std::ranges::count(sequences_, &keyed) > 0;
    readers_[&keyed] = read_table(name_after(keyed.name, "embedding"), "embedding", keyed, {},
                                  {{"pooling", is_sequence ? "mean" : "sum"}});
  }
  return readers_[&keyed];
}

std::string feature_layers::read_table(const std::string& name, std::string_view type,
                                       const source& keyed, layer_names other_inputs,
                                       const recipe_json& keys) {
  const std::int64_t dim = dim_of(keyed);
  std::string table = main_table_;
  if (keyed.is_feature && !reads_keys_whole_ && dim != options_->dim())
    table = main_table_ + "." + printable_name(key_owner(keyed.parts.front()));
  recipe_json all{{"dim", dim}};
  all.update(keys);
  if (table != name)
    all["table"] = table;
  if (begun_tables_.insert(table).second) {
    if (const double deviation = options_->init_std(); deviation != *init_std_option.fallback)
      all["init_std"] = deviation;
    all.update(optimizer_keys());
  }
  other_inputs.insert(other_inputs.begin(), keyed.name);
  return layers_->add(name, type, other_inputs, all);
}

std::string feature_layers::embed_keys() {
  if (!readers_.contains(keys_)) {
    reads_keys_whole_ = true;
    readers_[keys_] = read_table(main_table_, "embedding", *keys_, {}, recipe_json::object());
  }
  return readers_[keys_];
}

layer_names feature_layers::all_but_sequences() {
  layer_names parts;
  if (keys_ != nullptr)
    parts.push_back(embed_keys());
  if (numbers_ != nullptr)
    parts.push_back(flat_numbers());
  return parts;
}

std::string feature_layers::row() {
  layer_names parts = all_but_sequences();
  for (const source* sequence : sequences_)
    parts.push_back(embed(*sequence));
  if (keys_ == nullptr && parts.size() == 1)
    return parts.front();
  return layers_->add("features", "concat", parts);
}

std::string feature_layers::vectors(const layer_names& others) {
  layer_names parts;
  if (has_other_dims()) {
    for (const source_part& part : keys_->parts)
      parts.push_back(projected(field_named(part.feature)));
  } else if (keys_ != nullptr) {
    parts.push_back(embed_keys());
  }
  for (const source* sequence : sequences_)
    parts.push_back(projected(*sequence));
  parts.insert(parts.end(), others.begin(), others.end());
  return parts.size() == 1 ? parts.front() : layers_->add("vectors", "stack", parts);
}

const source& feature_layers::field_named(const std::string& name) const {
  const source* const found = feature(name);
  if (found == nullptr) {
    throw bad_input(
        "data.features: this model reads each feature by its name, but \"{}\" is the name of a "
        "source; rename the feature, and give its \"column\"",
        name);
  }
  return *found;
}

std::string feature_layers::projected(const source& keyed) {
  std::string embedded = embed(keyed);
  if (dim_of(keyed) == options_->dim())
    return embedded;
  return layers_->linear(name_after(keyed.name, "projection"), embedded, options_->dim(), false);
}

bool feature_layers::has_other_dims() {
  return keys_ != nullptr && std::ranges::any_of(keys_->parts, [&](const source_part& part) {
           return part.dim != 0 && part.dim != options_->dim();
         });
}

layer_names feature_layers::linear_terms(const std::string& suffix, std::int64_t outputs) {
  layer_names terms;
  const auto add_term = [&](const std::string& name, std::string_view type,
                            const std::string& input, const recipe_json& keys) {
    recipe_json all{{"units", outputs}};
    if (!terms.empty())
      all["bias"] = false;
    all.update(keys);
    terms.push_back(layers_->add(name + suffix, type, {input}, all));
  };
  // Vectors that were trained elsewhere come with no weights for these tables, which must learn.
  const auto table_keys_of = [&](const source& keyed) {
    recipe_json keys = optimizer_keys();
    if (std::ranges::any_of(keyed.parts, &source_part::is_frozen))
      keys["frozen"] = false;
    return keys;
  };
  if (keys_ != nullptr)
    add_term("wide", "sparse_linear", keys_->name, table_keys_of(*keys_));
  for (const source* sequence : sequences_) {
    recipe_json keys{{"pooling", "mean"}};
    keys.update(table_keys_of(*sequence));
    add_term(name_after(sequence->name, "wide"), "sparse_linear", sequence->name, keys);
  }
  if (numbers_ != nullptr) {
    recipe_json keys;
    keys["parameters"]["weight"]["init"] = "constant";
    add_term("wide_numbers", "linear", flat_numbers(), keys);
  }
  return terms;
}

recipe_json feature_layers::optimizer_keys() {
  recipe_json keys = recipe_json::object();
  const std::optional<double> decay = options_->embedding_decay();
  if (!decay && table_optimizer_ == train_optimizer_)
    return keys;
  // So that the type comes first.
  keys["optimizer"]["type"] = nullptr;
  keys["optimizer"].update(recipe_json::parse(table_optimizer_));
  if (decay)
    keys["optimizer"]["weight_decay"] = *decay;
  return keys;
}

}  // namespace troupe::internal
