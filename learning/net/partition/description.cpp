#include "learning/net/partition/description.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "learning/net/partition/connection.hpp"
#include "learning/net/partition/meshes.hpp"

namespace troupe::internal {
namespace {

std::string describe_sizes(const std::set<std::size_t>& sizes) {
  return sizes.size() == 1 ? std::to_string(*sizes.begin())
                           : fmt::format("{}-{}", *sizes.begin(), *sizes.rbegin());
}

std::string describe_block(const activation& whole, const shape& row_shape,
                           std::size_t batch_rows) {
  std::set<std::size_t> rows;
  std::set<std::size_t> features;
  for (const std::uint32_t rank : holders_of(whole.blocks)) {
    rows.insert(whole.blocks[rank].rows.of(batch_rows).count);
    features.insert(whole.blocks[rank].features.count);
  }
  std::vector<std::string> dimensions;
  for (const std::int64_t size : row_shape)
    dimensions.push_back(std::to_string(size));
  if (*features.begin() < whole.features)
    dimensions.front() = describe_sizes(features);
  return fmt::format("{} rows x [{}]", describe_sizes(rows), fmt::join(dimensions, ", "));
}

described_step describe_step(const graph& model, const partitioned_graph& parts,
                             const activation& whole, std::size_t batch_rows) {
  const std::string workers = describe_ranks(holders_of(whole.blocks));
  if (whole.kind == activation_kind::source) {
    const source& offered = model.sources[whole.origin];
    return {offered.name, "source", whole.kind,
            {},           workers,  describe_block(whole, offered.row_shape, batch_rows)};
  }
  const graph_layer& node = model.layers[whole.origin];
  described_step step{node.name, node.type, whole.kind,
                      {},        workers,   describe_block(whole, node.output, batch_rows)};
  if (whole.kind == activation_kind::connection)
    step.type = name_connection(parts, whole, batch_rows);
  else if (parts.layers[whole.origin].by_features)
    step.type += " by features";
  return step;
}

/// Within a DOT string, a backslash begins an escape and an ampersand an entity.
std::string escape_label(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (byte == '"' || byte == '\\')
      escaped += '\\';
    escaped += byte;
    if (byte == '&')
      escaped += "amp;";
  }
  return escaped;
}

}  // namespace

std::vector<described_step> describe_steps(const graph& model, const partitioned_graph& parts,
                                           std::size_t batch_rows) {
  std::vector<described_step> steps;
  std::map<std::size_t, std::size_t> places;
  const auto place_of = [&](std::size_t number) {
    if (places.try_emplace(number, steps.size()).second)
      steps.push_back(describe_step(model, parts, parts.activations[number], batch_rows));
    return places.at(number);
  };
  // By layer, how many steps carry its output so far.
  std::vector<std::size_t> connections(model.layers.size());
  for (const std::size_t number : parts.order) {
    const activation& whole = parts.activations[number];
    std::vector<std::size_t> inputs;
    for (const std::size_t input : whole.inputs)
      inputs.push_back(place_of(input));
    described_step& step = steps[place_of(number)];
    step.inputs = std::move(inputs);
    if (whole.kind == activation_kind::connection)
      step.name += fmt::format("/{}", ++connections[whole.origin]);
  }
  std::vector<std::size_t> scored;
  scored.reserve(parts.scored.size());
  for (const std::size_t number : parts.scored)
    scored.push_back(places.at(number));
  if (parts.items)
    scored.push_back(places.at(*parts.items));
  const described_step& first = steps[scored.front()];
  steps.push_back({"loss", "loss", activation_kind::layer, scored, first.workers, first.block});
  return steps;
}

std::string to_graphviz(const std::vector<described_step>& steps) {
  std::string text = "digraph troupe {\n  node [shape=box];\n";
  for (std::size_t place = 0; place < steps.size(); ++place) {
    const described_step& step = steps[place];
    text += fmt::format("  step{} [label=\"{}\\n{}\\nworkers {}\\n{}\"{}];\n", place,
                        escape_label(step.name), escape_label(step.type), step.workers, step.block,
                        step.kind == activation_kind::source       ? ", shape=ellipse"
                        : step.kind == activation_kind::connection ? ", style=dashed"
                                                                   : "");
    for (const std::size_t input : step.inputs)
      text += fmt::format("  step{} -> step{};\n", input, place);
  }
  return text + "}\n";
}

std::string describe_partitioning(const graph& model, const partitioned_graph& parts) {
  if (!parts.is_partitioned)
    return {};
  std::vector<std::string> places;
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    const layer_placement& place = parts.layers[layer];
    places.push_back(fmt::format("{} by {} on {}", model.layers[layer].name,
                                 place.by_features ? "features" : "batch",
                                 describe_mesh(place.mesh)));
  }
  return fmt::format("{}", fmt::join(places, "; "));
}

}  // namespace troupe::internal
