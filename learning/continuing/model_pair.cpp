#include "learning/continuing/model_pair.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {
namespace {

/// The features that each layer reads itself, by the order of the layers and of their inputs.
std::vector<std::pair<feature_id, std::string>> features_read_by(const graph& model) {
  std::vector<std::pair<feature_id, std::string>> features;
  const auto add = [&](std::size_t number) {
    if (number >= model.sources.size())
      return;
    for (const source_part& part : model.sources[number].parts)
      features.emplace_back(id_of(model.sources[number], part), part.feature);
  };
  for (const graph_layer& node : model.layers)
    std::ranges::for_each(node.input_numbers, add);
  for (const model_head& head : model.heads) {
    if (const auto target = head.loss->target())
      add(*target);
  }
  return features;
}

const shape& first_input_shape(const graph& model, const graph_layer& node) {
  const std::size_t number = node.input_numbers.front();
  return number < model.sources.size() ? model.sources[number].row_shape
                                       : model.layers[number - model.sources.size()].output;
}

std::map<std::string, std::string> settings_of(const graph& model) {
  std::map<std::string, nlohmann::json> described;
  const nlohmann::json whole = nlohmann::json::parse(model.canonical);
  for (const nlohmann::json& layer : whole.at("layers"))
    described[layer.at("name").get<std::string>()] = layer;
  std::map<std::string, std::string> settings;
  for (const graph_layer& node : model.layers) {
    const nlohmann::json input_shape = first_input_shape(model, node);
    nlohmann::json own = nlohmann::json::object();
    for (const auto& member : described.at(node.listed_name).items()) {
      // An option that only spells out the input's shape follows the features.
      if (member.key() != "name" && member.key() != "inputs" && member.value() != input_shape)
        own[member.key()] = member.value();
    }
    settings[node.listed_name] = own.dump();
  }
  return settings;
}

model_side side_of(const graph& model, const graph& other) {
  model_side side{.model = &model, .settings = settings_of(model)};
  for (auto& feature : features_read_by(model))
    side.own_features.insert(std::move(feature));
  for (const auto& feature : features_read_by(other))
    side.own_features.erase(feature.first);
  side.kept_tables.resize(model.tables.size());
  return side;
}

/// One of a job's layers that has tensors or a table.
struct learning_layer {
  std::string name;
  std::string settings;
  /// Whether the job names it. Otherwise its name shifts as layers before it come and go.
  bool is_named = false;
  /// Whether it depends only on features that the other model lacks.
  bool is_own = false;
  bool is_paired = false;
};

std::vector<learning_layer> learning_layers_of(const model_side& side) {
  const graph& model = *side.model;
  std::vector<bool> is_own;
  for (const source& offered : model.sources) {
    is_own.push_back(!offered.parts.empty() && std::ranges::all_of(offered.parts, [&](auto& part) {
      return side.own_features.contains(id_of(offered, part));
    }));
  }
  std::vector<learning_layer> layers;
  bool learns = false;
  for (const graph_layer& node : model.layers) {
    is_own.push_back(std::ranges::all_of(
        node.input_numbers, [&](std::size_t number) -> bool { return is_own[number]; }));
    learns = learns || node.table || !node.uses.empty();
    // A table that only such features use has nothing that the other model could.
    if (node.name == node.listed_name && std::exchange(learns, false) &&
        !(is_own.back() && node.uses.empty())) {
      section options = node.options;
      layers.push_back(
          {node.name, side.settings.at(node.name), options.has("name"), is_own.back()});
    }
  }
  return layers;
}

void pair_layers(model_pair& both) {
  std::vector<learning_layer> earlier = learning_layers_of(both.earlier);
  std::vector<learning_layer> later = learning_layers_of(both.later);
  const auto pair_with_first = [&](learning_layer& now, auto suits) {
    const auto before = std::ranges::find_if(
        earlier, [&](const learning_layer& each) { return !each.is_paired && suits(each); });
    if (before == earlier.end())
      return;
    if (before->settings == now.settings) {
      before->is_paired = now.is_paired = true;
      both.earlier.kept_layers[before->name] = both.later.kept_layers[now.name] = before->name;
    } else if (!before->is_own || !now.is_own) {
      throw bad_input("the models differ: the layer '{}' is {} here, but {} in that run", now.name,
                      now.settings, before->settings);
    }
  };
  for (learning_layer& now : later) {
    if (now.is_named)
      pair_with_first(now, [&](const learning_layer& each) { return each.name == now.name; });
  }
  for (learning_layer& now : later) {
    if (!now.is_named)
      pair_with_first(now, [&](const learning_layer& each) { return each.is_own == now.is_own; });
  }
  const auto require_paired = [](const std::vector<learning_layer>& layers, const char* where) {
    for (const learning_layer& each : layers) {
      if (!each.is_paired && !each.is_own) {
        throw bad_input(
            "the models differ: the layer '{}' is only {}; a layer can come or go only if it reads "
            "nothing but features that do, so keep the others, or use train.init_from",
            each.name, where);
      }
    }
  };
  require_paired(later, "here");
  require_paired(earlier, "in that run");
}

void pair_tables(model_pair& both) {
  const std::vector<table_spec>& before = both.earlier.model->tables;
  const std::vector<table_spec>& now = both.later.model->tables;
  for (std::size_t number = 0; number < now.size(); ++number) {
    const table_spec& table = now[number];
    std::string name = table.name;
    if (const auto kept = both.later.kept_layers.find(table.stem);
        kept != both.later.kept_layers.end())
      name.replace(0, table.stem.size(), kept->second);
    const auto found = std::ranges::find(before, name, &table_spec::name);
    if (found == before.end() || found->dim != table.dim)
      continue;
    // The table of a new layer is new, whichever layer had that name before.
    const bool is_of_new_layer =
        std::ranges::none_of(readers_of(*both.later.model, number), [&](std::size_t layer) {
          return both.later.kept_layers.contains(both.later.model->layers[layer].listed_name);
        });
    if (!is_of_new_layer)
      both.later.kept_tables[number] = both.earlier.kept_tables[found - before.begin()] = name;
  }
}

}  // namespace

feature_id id_of(const source& offered, const source_part& part) {
  return {folded_feature(part.feature), offered.kind};
}

bool read_the_same_features(const graph& earlier, const graph& later) {
  const auto id = [](const auto& feature) -> const feature_id& { return feature.first; };
  return std::ranges::equal(features_read_by(earlier), features_read_by(later), {}, id, id);
}

model_pair pair_models(const graph& earlier, const graph& later) {
  model_pair both{side_of(earlier, later), side_of(later, earlier)};
  pair_layers(both);
  pair_tables(both);
  return both;
}

std::set<std::string> key_owners_of(const graph& model, std::size_t table) {
  std::set<std::string> owners;
  for (const std::size_t layer : readers_of(model, table)) {
    for (const source_part& part : model.sources[model.layers[layer].input_numbers.front()].parts)
      owners.insert(key_owner(part));
  }
  return owners;
}

}  // namespace troupe::internal
