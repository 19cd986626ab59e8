#include "learning/net/graph/graph.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "learning/net/graph/layer_keys.hpp"
#include "learning/net/graph/placement_keys.hpp"
#include "learning/net/graph/ties.hpp"
#include "learning/net/graph/wiring.hpp"
#include "learning/tables/table_settings.hpp"

namespace troupe::internal {
namespace {

/// Multiplies nothing that could overflow, so `element_count` is safe on what passes.
void check_size(const section& options, std::string_view what, const shape& dimensions,
                std::int64_t most) {
  std::int64_t room = most;
  for (const std::int64_t size : dimensions) {
    if (size < 1 || size > room) {
      throw options.refuse("", fmt::format("{} has shape {}, but must hold from 1 to {} values",
                                           what, format_shape(dimensions), most));
    }
    room /= size;
  }
}

void check_input(const section& options, const layer_type& type, const layer_input& input) {
  if (input.kind == source_kind::keys && !type.reads_keys) {
    throw options.refuse("inputs",
                         fmt::format("{} needs numbers, but '{}' gives keys; put an embedding or a "
                                     "sparse_linear layer between them",
                                     type.name, input.name));
  }
  check_size(options, fmt::format("a row of '{}'", input.name), input.row_shape, most_row_values);
}

void require_shareable(const table_spec& shared, const layer_table& wanted,
                       const section& options) {
  if (shared.dim != wanted.dim) {
    throw options.refuse("", fmt::format("it needs rows of {} values, but shares the table {}, "
                                         "whose rows have {}; give the layers matching sizes",
                                         wanted.dim, shared.name, shared.dim));
  }
  if (shared.initial_deviation != wanted.initial_deviation) {
    throw options.refuse(
        "", fmt::format("its init_std is {}, but it shares the table {}, whose init_std is {}; "
                        "give the layers the same",
                        wanted.initial_deviation, shared.name, shared.initial_deviation));
  }
}

void allow_parts(const layer_type& type, const std::vector<layer_input>& inputs,
                 graph_layer& added) {
  added.divides_features = type.features != nullptr;
  if (added.divides_features) {
    added.make_part = [make = type.make, key = std::string(type.features->key),
                       options = added.options, inputs](std::size_t features) {
      nlohmann::json narrowed = nlohmann::json::parse(options.canonical());
      narrowed[key] = features;
      section own = section::parse(narrowed.dump(), options.path());
      return make(own, inputs);
    };
  } else if (added.traits.is_elementwise) {
    added.make_part = [make = type.make, options = added.options, inputs](std::size_t features) {
      std::vector<layer_input> narrowed = inputs;
      for (layer_input& input : narrowed)
        input.row_shape.front() = static_cast<std::int64_t>(features);
      section own = options;
      return make(own, narrowed);
    };
  }
}

class graph_builder {
 public:
  graph_builder(std::vector<source> sources, std::span<const layer_type> types) : types_(types) {
    graph_.sources = std::move(sources);
    for (const source& offered : graph_.sources)
      offer({offered.name, offered.row_shape, offered.kind});
  }

  /// Its inputs must have been added.
  void add_layer(const layer_spec& spec, const std::vector<std::string>& input_names) {
    section options = spec.options;
    const layer_type type = read_layer_type(options, types_);
    graph_layer added{.name = spec.name, .type = std::string(type.name), .inputs = input_names};
    std::vector<layer_input> inputs;
    for (const std::string& name : input_names) {
      added.input_numbers.push_back(numbers_.at(name));
      inputs.push_back(outputs_[added.input_numbers.back()]);
      check_input(options, type, inputs.back());
    }
    added.traits = type.make(options, inputs)->traits();
    added.output = added.traits.output;
    if (added.traits.table)
      add_table(*added.traits.table, options, added);
    const std::vector<parameter_settings> settings =
        read_parameter_settings(options, added.traits.parameters);
    added.phases = read_phases(options, inputs, added.output).value_or(added.phases);
    options.has(placement_keys::partition);
    options.has(placement_keys::mesh);
    options.finish();

    check_size(options, "a row of its output", added.output, most_row_values);
    add_parameters(settings, options, added);
    added.make = [make = type.make, options, inputs] {
      section own = options;
      return make(own, inputs);
    };
    added.options = options;
    allow_parts(type, inputs, added);
    describe(added, settings, options);
    offer({added.name, added.output});
    graph_.layers.push_back(std::move(added));
  }

  /// All layers must have been added.
  void add_head(const head_spec& spec) {
    const std::size_t number = spec.layer.empty() ? outputs_.size() - 1 : numbers_.at(spec.layer);
    section options = spec.options;
    graph_.heads.push_back({spec.name, number - graph_.sources.size(), spec.label, spec.weight,
                            make_loss(options, outputs_[number], graph_.sources)});
    options.finish();
    if (graph_.heads.size() == 1)
      first_head_ = options.canonical();
  }

  void tie() { tie_parameters(tied_, graph_); }

  graph finish() {
    nlohmann::json description = nlohmann::json::parse(first_head_);
    description["layers"] = described_;
    graph_.canonical = description.dump();
    return std::move(graph_);
  }

 private:
  void offer(const layer_input& output) {
    numbers_[output.name] = outputs_.size();
    outputs_.push_back(output);
  }

  void add_parameters(std::span<const parameter_settings> settings, section& options,
                      graph_layer& added) {
    for (const layer_parameter& tensor : added.traits.parameters) {
      const parameter declared{added.name + "." + tensor.name, tensor.dimensions,
                               graph_.layers.size(), settings[added.uses.size()], tensor.averaging};
      check_size(options, declared.name, tensor.dimensions, most_parameter_values);
      claim_name(options, declared.name);
      added.uses.push_back({graph_.parameters.size()});
      if (declared.settings.share_from.empty()) {
        added.parameters.push_back(graph_.parameters.size());
        graph_.parameters.push_back(declared);
      } else {
        tied_.push_back(
            {declared, added.uses.size() - 1, options.child("parameters").child(tensor.name)});
      }
    }
  }

  void add_table(const layer_table& table, section& options, graph_layer& added) {
    const std::string& name = table.name.empty() ? added.name : table.name;
    added.table = std::ranges::find(graph_.tables, name, &table_spec::name) - graph_.tables.begin();
    if (*added.table < graph_.tables.size()) {
      require_shareable(graph_.tables[*added.table], table, options);
      return;
    }
    // Only the first reader may say how the table is trained.
    for (const option* declared : table_keys.members)
      options.has(*declared);
    claim_name(options, name + ".keys");
    claim_name(options, name + ".values");
    graph_.tables.push_back(
        {name, static_cast<std::uint32_t>(table.dim), table.initial_deviation, options});
  }

  void claim_name(const section& options, const std::string& tensor) {
    if (!tensor_names_.insert(tensor).second) {
      throw options.refuse(
          "name", fmt::format("two tensors would be saved as {}; rename this layer", tensor));
    }
  }

  void describe(const graph_layer& added, std::span<const parameter_settings> settings,
                section& options) {
    nlohmann::json description = nlohmann::json::parse(options.canonical());
    description["name"] = added.name;
    description["inputs"] = added.inputs;
    for (std::size_t index = 0; index < phase_words.size(); ++index) {
      if (options.has("phases") && added.phases.at(index))
        description["phases"].push_back(phase_words.at(index));
    }
    for (std::size_t index = 0; index < settings.size(); ++index) {
      if (!settings[index].share_from.empty())
        description["parameters"][added.traits.parameters[index].name] = {
            {"share_from", settings[index].share_from}, {"transpose", settings[index].transposed}};
    }
    described_.push_back(std::move(description));
  }

  std::span<const layer_type> types_;
  graph graph_;
  /// What each source and then each layer gives, and its place in that list.
  std::vector<layer_input> outputs_;
  std::map<std::string, std::size_t> numbers_;
  std::set<std::string> tensor_names_;
  std::vector<tied_tensor> tied_;
  std::vector<nlohmann::json> described_;
  std::string first_head_;
};

}  // namespace

graph build_graph(const model_spec& model, std::vector<source> sources,
                  std::span<const layer_type> types) {
  const head_spec only{.options = model.options};
  return build_graph(model, {&only, 1}, std::move(sources), types);
}

graph build_graph(const model_spec& model, std::span<const head_spec> heads,
                  std::vector<source> sources, std::span<const layer_type> types) {
  const std::vector<wired_layer> order = wire_layers(model, heads, sources);
  graph_builder builder(std::move(sources), types);
  for (const wired_layer& wired : order)
    builder.add_layer(model.layers[wired.listed], wired.inputs);
  builder.tie();
  for (const head_spec& head : heads)
    builder.add_head(head);
  return builder.finish();
}

void require_one_head(const graph& model, std::string_view subject) {
  if (model.heads.size() > 1)
    throw bad_input("{} takes one head, but the model has {}", subject, model.heads.size());
}

std::vector<std::size_t> readers_of(const graph& model, std::size_t table) {
  std::vector<std::size_t> readers;
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    if (model.layers[layer].table == table)
      readers.push_back(layer);
  }
  return readers;
}

}  // namespace troupe::internal
