#include "learning/net/partition/partitioned_graph.hpp"

#include <algorithm>
#include <set>

#include "learning/net/graph/placement_keys.hpp"
#include "learning/net/graph/towers.hpp"
#include "learning/net/partition/meshes.hpp"

namespace troupe::internal {
namespace {

/// What the job asks for one layer.
struct placement_request {
  bool by_features = false;
  std::optional<process_mesh> mesh;
};

placement_request read_placement(const graph_layer& node, std::uint32_t workers) {
  section options = node.options;
  const bool by_features = placement_keys::partition.read(options) == "features";
  if (by_features && !node.divides_features) {
    throw options.refuse(
        placement_keys::partition,
        fmt::format("only linear and conv2d layers can be partitioned by features, and '{}' is of "
                    "type {}; remove the key",
                    node.name, node.type));
  }
  if (by_features && std::ranges::count(node.phases, false) > 0) {
    throw options.refuse(placement_keys::partition,
                         "a layer that is limited to phases cannot be partitioned by features; "
                         "remove one of the two keys");
  }
  return {by_features, read_layer_mesh(options, workers, by_features)};
}

activation activation_of(activation_kind kind, std::size_t origin, const shape& row_shape) {
  activation made{.kind = kind, .origin = origin, .features = element_count(row_shape)};
  if (row_shape.size() == 3) {
    made.features = row_shape[0];
    made.pixels = row_shape[1] * row_shape[2];
  }
  return made;
}

block_layout with_all_rows(block_layout blocks) {
  for (block& own : blocks) {
    if (!own.empty())
      own.rows = {0, 1};
  }
  return blocks;
}

/// How a mesh's model axis is used.
enum class division { rows, features };

class partitioner {
 public:
  partitioner(const graph& model, process_mesh cluster)
      : model_(model), cluster_(std::move(cluster)) {
    parts_.first_layer = model.sources.size();
    for (std::size_t index = 0; index < model.sources.size(); ++index) {
      parts_.activations.push_back(
          activation_of(activation_kind::source, index, model.sources[index].row_shape));
    }
    for (std::size_t index = 0; index < model.layers.size(); ++index) {
      parts_.activations.push_back(
          activation_of(activation_kind::layer, index, model.layers[index].output));
    }
  }

  void place(std::size_t layer, const placement_request& request) {
    const graph_layer& node = model_.layers[layer];
    const std::size_t number = parts_.first_layer + layer;
    activation made = parts_.activations[number];
    const process_mesh mesh = request.mesh ? *request.mesh : inherited_mesh(node);
    const bool follows = !request.mesh && can_follow_inputs(node);
    if (request.by_features && !has_model_axis(mesh))
      throw lacks_model_axis(node, mesh, request.mesh.has_value());
    made.blocks = follows ? parts_.activations[node.input_numbers.front()].blocks
                          : lay_out(mesh, made.features,
                                    request.by_features ? division::features : division::rows);
    made.has_gradient = !node.uses.empty() || node.table ||
                        std::ranges::count(model_.heads, layer, &model_head::layer) > 0;
    for (const std::size_t input : node.input_numbers) {
      made.inputs.push_back(follows ? input : in_layout(input, made.blocks));
      made.has_gradient = made.has_gradient || parts_.activations[input].has_gradient;
    }
    parts_.activations[number] = std::move(made);
    parts_.order.push_back(number);
    parts_.layers.push_back({mesh, follows || request.by_features});
  }

  partitioned_graph finish() {
    // Metrics take the Workers' rows in rank order, and must see those of the batch in theirs.
    const std::vector<std::vector<int>> groups = data_groups(parts_.layers.back().mesh);
    std::vector<int> ranks = parts_.layers.back().mesh.ids();
    std::sort(ranks.begin(), ranks.end());
    const process_mesh ascending({groups.size(), groups.front().size()}, ranks,
                                 {std::string(data_axis), std::string(model_axis)});
    const block_layout scored = lay_out(ascending, 1, division::rows);
    for (const model_head& head : model_.heads)
      parts_.scored.push_back(in_layout(parts_.first_layer + head.layer, scored));
    if (const auto towers = towers_of(model_))
      parts_.items = in_layout(parts_.first_layer + towers->item, with_all_rows(scored));
    for (std::size_t index = 0; index < parts_.first_layer; ++index) {
      if (parts_.activations[index].blocks.empty())
        in_layout(index, scored);
    }
    return std::move(parts_);
  }

 private:
  process_mesh inherited_mesh(const graph_layer& node) const {
    std::vector<std::optional<process_mesh>> meshes;
    for (const std::size_t input : node.input_numbers) {
      if (input >= parts_.first_layer)
        meshes.emplace_back(parts_.layers[input - parts_.first_layer].mesh);
    }
    if (const auto shared = process_mesh::compatible(meshes))
      return *shared;
    if (const auto merged = process_mesh::merge(meshes))
      return {merged->shape(), merged->ids(), {std::string(data_axis)}};
    return cluster_;
  }

  /// Whether it can work on blocks of features where they lie.
  bool can_follow_inputs(const graph_layer& node) const {
    const auto lies_alike = [&](std::size_t input) {
      return input >= parts_.first_layer && parts_.layers[input - parts_.first_layer].by_features &&
             parts_.activations[input].blocks ==
                 parts_.activations[node.input_numbers.front()].blocks;
    };
    const layer_traits& traits = node.traits;
    return traits.is_elementwise && node.uses.empty() &&
           traits.forward_sums + traits.backward_sums == 0 &&
           std::ranges::all_of(node.input_numbers, lies_alike);
  }

  error lacks_model_axis(const graph_layer& node, const process_mesh& mesh, bool is_own) const {
    const bool is_inherited = !is_own && (mesh != cluster_ || has_model_axis(cluster_));
    return node.options.refuse(
        placement_keys::partition,
        fmt::format(
            "features are divided along the axis \"model\", but the mesh of '{}'{} is {}; {}",
            node.name, is_inherited ? ", which comes from its inputs," : "", describe_mesh(mesh),
            is_own || is_inherited ? "give the layer a mesh with that axis"
                                   : "give cluster.mesh that axis, or remove this key"));
  }

  block_layout lay_out(const process_mesh& mesh, std::size_t features, division along_model) const {
    block_layout blocks(cluster_.ids().size());
    const std::vector<std::vector<int>> groups = data_groups(mesh);
    const auto parts = static_cast<std::uint32_t>(groups.size());
    const auto width = static_cast<std::uint32_t>(groups.front().size());
    for (std::uint32_t part = 0; part < parts; ++part) {
      for (std::uint32_t place = 0; place < width; ++place) {
        block own{{part, parts, place, width}, {0, features}};
        if (along_model == division::features)
          own = {{part, parts}, even_part(features, width, place)};
        else if (parts == 1)  // The same rows, spelt as on a data axis, so that layouts compare.
          own.rows = {place, width};
        if (!own.empty())
          blocks[groups[part][place]] = own;
      }
    }
    return blocks;
  }

  /// The activation that gives each of `readers` its rows of `number`, whole. Inserts it if need
  /// be.
  std::size_t in_layout(std::size_t number, const block_layout& readers) {
    activation wanted = parts_.activations[number];
    wanted.blocks = readers;
    for (block& own : wanted.blocks)
      own.features = {0, own.empty() ? 0 : wanted.features};
    if (parts_.activations[number].blocks.empty())
      parts_.activations[number].blocks = wanted.blocks;
    if (parts_.activations[number].blocks == wanted.blocks)
      return number;
    if (wanted.kind == activation_kind::layer) {
      wanted.kind = activation_kind::connection;
      wanted.inputs = {number};
    }
    const auto same = std::ranges::find_if(parts_.activations, [&](const activation& other) {
      return other.kind == wanted.kind && other.origin == wanted.origin &&
             other.blocks == wanted.blocks;
    });
    if (same != parts_.activations.end())
      return same - parts_.activations.begin();
    if (wanted.kind == activation_kind::connection)
      parts_.order.push_back(parts_.activations.size());
    parts_.activations.push_back(std::move(wanted));
    return parts_.activations.size() - 1;
  }

  const graph& model_;
  process_mesh cluster_;
  partitioned_graph parts_;
};

partitioned_graph place_layers(const graph& model, process_mesh cluster,
                               std::span<const placement_request> requests) {
  partitioner placer(model, std::move(cluster));
  for (std::size_t layer = 0; layer < requests.size(); ++layer)
    placer.place(layer, requests[layer]);
  return placer.finish();
}

partitioned_graph divide_batch_only(const graph& model, std::uint32_t workers) {
  return place_layers(model, read_cluster_mesh({}, workers),
                      std::vector<placement_request>(model.layers.size()));
}

}  // namespace

partitioned_graph partition_graph(const graph& model, const section& cluster_mesh,
                                  std::uint32_t workers) {
  process_mesh cluster = read_cluster_mesh(cluster_mesh, workers);
  std::vector<placement_request> requests;
  for (const graph_layer& node : model.layers)
    requests.push_back(read_placement(node, workers));
  partitioned_graph plain = divide_batch_only(model, workers);
  if (std::ranges::none_of(requests,
                           [](const auto& request) { return request.by_features || request.mesh; }))
    return plain;
  partitioned_graph parts = place_layers(model, std::move(cluster), requests);
  parts.is_partitioned = !std::ranges::equal(parts.activations, plain.activations, {},
                                             &activation::blocks, &activation::blocks);
  return parts;
}

partitioned_graph whole_graph(const graph& model) {
  return divide_batch_only(model, 1);
}

std::vector<std::size_t> key_inputs(const graph& model, const partitioned_graph& parts,
                                    std::size_t table) {
  std::set<std::size_t> inputs;
  for (const std::size_t layer : readers_of(model, table))
    inputs.insert(parts.of_layer(layer).inputs.front());
  return {inputs.begin(), inputs.end()};
}

range elements_used(const graph& model, const partitioned_graph& parts, std::size_t layer,
                    const parameter_use& use, std::uint32_t rank) {
  const activation& output = parts.of_layer(layer);
  const range features = output.blocks[rank].features;
  const std::size_t count = element_count(model.parameters[use.parameter].dimensions);
  if (features.count == output.features)
    return {0, count};
  // The first dimension of a partitioned layer's tensors counts its features.
  const std::size_t each = count / output.features;
  return {features.first * each, features.count * each};
}

range elements_held(const graph& model, const partitioned_graph& parts, std::size_t layer,
                    const parameter_use& use, std::uint32_t rank) {
  const range used = elements_used(model, parts, layer, use, rank);
  if (!use.transposed || used.count == 0)
    return used;
  return {0, element_count(model.parameters[use.parameter].dimensions)};
}

}  // namespace troupe::internal
