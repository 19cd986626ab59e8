#include "learning/net/graph/graph.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "learning/data/preprocessor.hpp"
#include "learning/layers/concat.hpp"
#include "learning/net/graph/feature_names.hpp"
#include "learning/net/graph/layer_keys.hpp"
#include "learning/net/graph/placement_keys.hpp"
#include "learning/net/graph/read_sources.hpp"
#include "learning/net/graph/table_choices.hpp"
#include "learning/net/graph/table_list.hpp"
#include "learning/net/graph/ties.hpp"
#include "learning/net/graph/towers.hpp"
#include "learning/net/graph/wiring.hpp"
#include "learning/net/losses/tasks.hpp"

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

/// A layer's options, as far as they have been read, with another value for one of them.
section with_value(const section& options, std::string_view key, std::size_t value) {
  nlohmann::json changed = nlohmann::json::parse(options.canonical());
  changed[std::string(key)] = value;
  return section::parse(changed.dump(), options.path());
}

std::function<std::unique_ptr<layer>()> maker_of(std::function<layer_maker> make, section options,
                                                 std::vector<layer_input> inputs) {
  return [make = std::move(make), options = std::move(options), inputs = std::move(inputs)] {
    section own = options;
    return make(own, inputs);
  };
}

void allow_parts(const layer_type& type, const std::vector<layer_input>& inputs,
                 graph_layer& added) {
  added.divides_features = type.features != nullptr;
  if (added.divides_features) {
    added.make_part = [make = type.make, key = type.features->key, options = added.options,
                       inputs](std::size_t features) {
      section own = with_value(options, key, features);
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
  /// `graph` has its sources, and nothing else yet.
  graph_builder(graph begun, std::span<const layer_type> types)
      : types_(types), graph_(std::move(begun)) {
    for (const source& offered : graph_.sources)
      outputs_.push_back({offered.name, offered.row_shape, offered.kind});
  }

  /// Its inputs must have been added.
  void add_layer(const layer_spec& spec, const wired_layer& wired, const table_choice& table) {
    section options = spec.options;
    const layer_type type = read_layer_type(options, types_);
    graph_layer added{.name = spec.name,
                      .type = std::string(type.name),
                      .inputs = wired.inputs,
                      .listed_name = spec.name};
    std::vector<layer_input> inputs;
    for (std::size_t index = 0; index < wired.inputs.size(); ++index) {
      added.input_numbers.push_back(wired.sources[index] ? *wired.sources[index]
                                                         : numbers_.at(wired.inputs[index]));
      inputs.push_back(outputs_[added.input_numbers.back()]);
      inputs.back().dim = table.dim;
      check_input(options, type, inputs.back());
    }
    added.traits = type.make(options, inputs)->traits();
    added.output = added.traits.output;
    if (added.traits.table)
      tables_.read_options(table, *added.traits.table, options);
    const std::vector<parameter_settings> settings =
        read_parameter_settings(options, added.traits.parameters);
    added.phases = read_phases(options, inputs, added.output).value_or(added.phases);
    options.has(placement_keys::partition);
    options.has(placement_keys::mesh);
    options.finish();

    added.make = maker_of(type.make, options, inputs);
    added.options = options;
    describe(added, settings, options);
    if (!table.runs.empty())
      divide(type, table, added);
    else if (added.traits.table)
      add_table(table.name, table.stem, added);
    check_size(options, "a row of its output", added.output, most_row_values);
    add_parameters(settings, options, added);
    allow_parts(type, inputs, added);
    numbers_[added.name] = outputs_.size();
    append(std::move(added));
  }

  /// All layers must have been added.
  void add_head(const head_spec& spec) {
    const std::size_t number = spec.layer.empty() ? outputs_.size() - 1 : numbers_.at(spec.layer);
    section options = spec.options;
    // A loss finds its target in the batch, by its number here.
    const std::span<const source> targets = without_features(graph_.sources);
    graph_.heads.push_back({spec.name, number - graph_.sources.size(), spec.label, spec.weight,
                            make_loss(options, outputs_[number], targets)});
    options.finish();
    losses_.push_back(nlohmann::json::parse(options.canonical()));
  }

  void tie() { tie_parameters(tied_, graph_); }

  graph finish() {
    nlohmann::json description = describe_heads();
    description["layers"] = described_;
    graph_.canonical = description.dump();
    graph_.tables = tables_.finish(graph_);
    require_towers(graph_);
    return std::move(graph_);
  }

 private:
  nlohmann::json describe_heads() const {
    if (losses_.size() == 1)
      return losses_.front();
    nlohmann::json description;
    for (std::size_t number = 0; number < losses_.size(); ++number) {
      const model_head& head = graph_.heads[number];
      nlohmann::json& task = description["tasks"][head.name] = losses_[number];
      task["layer"] = graph_.layers[head.layer].name;
      task["weight"] = head.weight;
    }
    return description;
  }

  void append(graph_layer added) {
    outputs_.push_back({added.name, added.output});
    graph_.layers.push_back(std::move(added));
  }

  /// Adds a layer for each run of fields, and makes `whole` the one that joins them.
  void divide(const layer_type& type, const table_choice& table, graph_layer& whole) {
    if (whole.traits.columns != column_use::arranges)
      throw refuse_other_dim(whole.options, graph_.sources[whole.input_numbers.front()],
                             *table.dim);
    const graph_layer pattern = whole;
    whole.inputs.clear();
    whole.input_numbers.clear();
    std::vector<layer_input> joined;
    for (const field_run& run : table.runs) {
      graph_layer part = pattern;
      part.name += format_fields(*graph_.places[run.source].fields);
      part.inputs = {outputs_[run.source].name};
      part.input_numbers = {run.source};
      part.make = maker_of(type.make, with_value(part.options, type.dim->key, run.dim),
                           {outputs_[run.source]});
      part.traits = part.make()->traits();
      part.output = part.traits.output;
      add_table(run.table, table.stem, part);
      whole.inputs.push_back(part.name);
      whole.input_numbers.push_back(outputs_.size());
      append(std::move(part));
      joined.push_back(outputs_.back());
    }
    whole.make = maker_of(make_concat, {}, joined);
    whole.traits = whole.make()->traits();
    whole.output = whole.traits.output;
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

  void add_table(const std::string& name, const std::string& stem, graph_layer& added) {
    const std::size_t known = tables_.size();
    added.table = tables_.place_of(name, stem, added.traits.table->dim, added.options);
    if (*added.table < known)
      return;
    claim_name(added.options, name + ".keys");
    claim_name(added.options, name + ".values");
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
  table_list tables_;
  /// What each source and then each layer gives, and each layer's place in that list.
  std::vector<layer_input> outputs_;
  std::map<std::string, std::size_t> numbers_;
  std::set<std::string> tensor_names_;
  std::vector<tied_tensor> tied_;
  std::vector<nlohmann::json> described_;
  /// Each head's `loss`, with its options.
  std::vector<nlohmann::json> losses_;
};

}  // namespace

graph build_graph(const model_spec& model, const std::vector<source>& sources,
                  std::span<const layer_type> types) {
  const head_spec only{.options = model.options};
  return build_graph(model, {&only, 1}, sources, types);
}

graph build_graph(const model_spec& model, const preprocessor& data) {
  return build_graph(model, read_heads(model.options, data.task_labels()), data.sources(),
                     layer_types());
}

graph build_graph(const model_spec& model, std::span<const head_spec> heads,
                  const std::vector<source>& sources, std::span<const layer_type> types) {
  std::vector<wired_layer> order = wire_layers(model, heads, sources);
  graph begun;
  take_read_sources(sources, order, begun);
  const std::vector<table_choice> tables = choose_tables(model, order, types, begun);
  graph_builder builder(std::move(begun), types);
  for (const wired_layer& wired : order)
    builder.add_layer(model.layers[wired.listed], wired, tables[wired.listed]);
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
