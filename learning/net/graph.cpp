#include "learning/net/graph.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "learning/layers/choose_type.hpp"
#include "learning/net/wiring.hpp"
#include "learning/random.hpp"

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

class graph_builder {
 public:
  graph_builder(std::vector<source> sources, std::span<const layer_type> types) : types_(types) {
    graph_.sources = std::move(sources);
    for (const source& offered : graph_.sources)
      offer(offered.name, offered.row_shape);
  }

  /// Its inputs must have been added.
  void add_layer(const layer_spec& spec, const std::vector<std::string>& input_names) {
    section options = spec.options;
    const layer_type type = choose_type(options, "type", types_);
    graph_layer added{.name = spec.name, .type = std::string(type.name), .inputs = input_names};
    std::vector<layer_input> inputs;
    for (const std::string& name : input_names) {
      added.input_numbers.push_back(numbers_.at(name));
      inputs.push_back(outputs_[added.input_numbers.back()]);
      check_size(options, fmt::format("a row of '{}'", name), inputs.back().row_shape,
                 most_row_values);
    }
    const layer_traits traits = type.make(options, inputs)->traits();
    options.finish();

    check_size(options, "a row of its output", traits.output, most_row_values);
    added.output = traits.output;
    for (const layer_parameter& tensor : traits.parameters) {
      const std::string name = spec.name + "." + tensor.name;
      check_size(options, name, tensor.dimensions, most_parameter_values);
      added.parameters.push_back(graph_.parameters.size());
      graph_.parameters.push_back(
          {name, tensor.dimensions, graph_.layers.size(), tensor.initial_bound});
    }
    added.make = [make = type.make, options, inputs] {
      section own = options;
      return make(own, inputs);
    };
    describe(added, options);
    offer(added.name, added.output);
    graph_.layers.push_back(std::move(added));
  }

  graph finish(section model) {
    graph_.loss = make_loss(model, outputs_.back());
    model.finish();
    graph_.classes = graph_.loss->classes();
    graph_.canonical = nlohmann::json{{"layers", described_}, {"loss", model.text("loss")}}.dump();
    return std::move(graph_);
  }

 private:
  void offer(const std::string& name, const shape& row_shape) {
    numbers_[name] = outputs_.size();
    outputs_.push_back({name, row_shape});
  }

  void describe(const graph_layer& added, const section& options) {
    nlohmann::json description = nlohmann::json::parse(options.canonical());
    description["name"] = added.name;
    description["inputs"] = added.inputs;
    described_.push_back(std::move(description));
  }

  std::span<const layer_type> types_;
  graph graph_;
  /// What each source and then each layer gives, and its place in that list.
  std::vector<layer_input> outputs_;
  std::map<std::string, std::size_t> numbers_;
  std::vector<nlohmann::json> described_;
};

}  // namespace

void initial_values(const parameter& tensor, std::uint64_t seed, std::size_t first,
                    std::span<float> out) {
  const random_stream random(seed, tensor.name);
  for (std::size_t index = 0; index < out.size(); ++index)
    out[index] = (2 * random.uniform(first + index) - 1) * tensor.initial_bound;
}

graph build_graph(const model_spec& model, std::vector<source> sources,
                  std::span<const layer_type> types) {
  const std::vector<wired_layer> order = wire_layers(model, sources);
  graph_builder builder(std::move(sources), types);
  for (const wired_layer& wired : order)
    builder.add_layer(model.layers[wired.listed], wired.inputs);
  return builder.finish(model.options);
}

}  // namespace troupe::internal
