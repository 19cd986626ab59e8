#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "include/troupe/process_mesh.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/net/partition/layout.hpp"

namespace troupe::internal {

enum class activation_kind : std::uint8_t {
  source,      ///< Each Worker reads its block from the data itself.
  layer,       ///< No two of its blocks overlap.
  connection,  ///< A layer's output, brought into the layout that a reader needs.
};

/// What a source or a layer gives, in one layout. A block lies in memory as
/// [rows, pixels, features].
struct activation {
  activation_kind kind = activation_kind::source;
  /// Index into `graph::sources` for a source, and otherwise into `graph::layers`.
  std::size_t origin = 0;
  /// The activations that it is made from.
  std::vector<std::size_t> inputs;
  block_layout blocks;
  /// Of a whole row. One that is no image has one pixel.
  std::size_t pixels = 1;
  std::size_t features = 0;
  /// Whether a parameter, a table or a head needs its gradient.
  bool has_gradient = false;

  /// How many values a row of this rank's block has.
  std::size_t row_size(std::uint32_t rank) const { return pixels * blocks[rank].features.count; }
};

struct layer_placement {
  process_mesh mesh;
  /// Whether its blocks divide the features: as asked, or since its input's do.
  bool by_features = false;
};

/// A graph as the Workers of one group run it. It says where each value is computed, never which.
struct partitioned_graph {
  /// The sources and the layers, numbered as in `graph_layer::input_numbers`, and then those that
  /// were inserted.
  std::vector<activation> activations;
  /// The layers and connections among them, in the order of the forward pass.
  std::vector<std::size_t> order;
  /// The one that each head reads. All have the same rows, which are whole, and ascend with the
  /// ranks.
  std::vector<std::size_t> scored;
  /// For a model with towers: the items' vectors, all rows on each Worker that has any of `scored`.
  std::optional<std::size_t> items;
  /// One for each of `graph::layers`.
  std::vector<layer_placement> layers;
  std::size_t first_layer = 0;
  /// Whether it differs from every Worker running the whole graph on its own rows.
  bool is_partitioned = false;

  const activation& of_layer(std::size_t layer) const { return activations[first_layer + layer]; }
};

/// Reads `cluster.mesh`, and each layer's `partition` and `mesh`, and refuses what cannot be done.
partitioned_graph partition_graph(const graph& model, const section& cluster_mesh,
                                  std::uint32_t workers);

/// The whole graph on one Worker, whatever its layers ask for.
partitioned_graph whole_graph(const graph& model);

/// The activations whose keys the readers of a table look up, ascending and each once. Tables with
/// the same ones meet the same keys.
std::vector<std::size_t> key_inputs(const graph& model, const partitioned_graph& parts,
                                    std::size_t table);

/// The elements of one of a layer's tensors that `rank` computes with, as the layer sees it.
range elements_used(const graph& model, const partitioned_graph& parts, std::size_t layer,
                    const parameter_use& use, std::uint32_t rank);

/// The same within the parameter itself, of which a transposed use needs all.
range elements_held(const graph& model, const partitioned_graph& parts, std::size_t layer,
                    const parameter_use& use, std::uint32_t rank);

}  // namespace troupe::internal
