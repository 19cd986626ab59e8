#include "learning/retrieval/vector_output.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "config/names.hpp"
#include "learning/net/graph/feature_names.hpp"
#include "learning/net/graph/towers.hpp"

namespace troupe::internal {
namespace {

/// `last`, and the layers that it depends on.
std::vector<std::size_t> layers_up_to(const graph& model, std::size_t last) {
  const std::size_t sources = model.sources.size();
  std::vector<bool> is_needed(sources + last + 1);
  is_needed.back() = true;
  std::vector<std::size_t> layers;
  for (std::size_t layer = last + 1; layer-- > 0;) {
    if (!is_needed[sources + layer])
      continue;
    layers.push_back(layer);
    for (const std::size_t input : model.layers[layer].input_numbers)
      is_needed[input] = true;
  }
  std::ranges::reverse(layers);
  return layers;
}

/// With no layers, and as wide as the feature is in that source.
std::optional<vector_output> feature_in(const graph& model, std::size_t number,
                                        const std::string& name) {
  range columns;
  for (const source_part& part : model.sources[number].parts) {
    columns = {columns.end(), part.size};
    if (folded_feature(part.feature) == folded_feature(name))
      return vector_output{part.feature, part.size, {}, {{number, columns}}, {part.feature}};
  }
  return std::nullopt;
}

/// Keys are looked up in the widest table that has them: an embedding's, and not a linear term's.
std::optional<vector_output> output_of_feature(const graph& model, const std::string& name) {
  std::optional<vector_output> best;
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    const graph_layer& node = model.layers[layer];
    if (!node.table || (best && best->width >= model.tables[*node.table].dim))
      continue;
    if (auto found = feature_in(model, node.input_numbers.front(), name)) {
      best = std::move(found);
      best->width = model.tables[*node.table].dim;
      best->layers = {layer};
    }
  }
  for (std::size_t number = 0; !best && number < model.sources.size(); ++number) {
    if (model.sources[number].kind == source_kind::values)
      best = feature_in(model, number, name);
  }
  return best;
}

error no_such_output(const graph& model, const std::string& name) {
  std::vector<std::string_view> names;
  if (towers_of(model))
    names = {"query", "item"};
  const auto offer = [&](const std::string& each) {
    if (each != name && std::ranges::count(names, each) == 0)
      names.emplace_back(each);
  };
  for (const graph_layer& node : model.layers)
    offer(node.listed_name);
  for (const source& offered : model.sources) {
    for (const source_part& part : offered.parts)
      offer(part.feature);
  }
  return bad_input(
      "--output: the model has no tower, layer or feature with a vector named \"{}\"; {}",
      excerpt(name), suggest_name(name, names));
}

}  // namespace

vector_output output_of_layer(const graph& model, std::size_t layer) {
  vector_output output{model.layers[layer].name, element_count(model.layers[layer].output),
                       layers_up_to(model, layer)};
  std::vector<bool> is_listed(model.sources.size());
  for (const std::size_t needed : output.layers) {
    for (const std::size_t input : model.layers[needed].input_numbers) {
      if (input >= is_listed.size() || is_listed[input])
        continue;
      is_listed[input] = true;
      for (const source_part& part : model.sources[input].parts)
        output.features.push_back(part.feature);
    }
  }
  return output;
}

vector_output find_vector_output(const graph& model, const std::string& name) {
  if (const auto towers = towers_of(model); towers && (name == "query" || name == "item")) {
    vector_output output = output_of_layer(model, name == "query" ? towers->query : towers->item);
    output.name = name;
    return output;
  }
  const auto layer = std::ranges::find(model.layers, name, &graph_layer::name);
  if (layer != model.layers.end())
    return output_of_layer(model, layer - model.layers.begin());
  if (auto feature = output_of_feature(model, name))
    return std::move(*feature);
  throw no_such_output(model, name);
}

}  // namespace troupe::internal
