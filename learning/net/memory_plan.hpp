#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "learning/net/partition/partitioned_graph.hpp"

namespace troupe::internal {

/// Which buffer holds each of a net's activations and gradients. Buffers are known by number.
struct memory_plan {
  struct output {
    /// None for a source that is read straight from the batch.
    std::optional<std::size_t> values;
    /// None if no parameter, table or loss needs it.
    std::optional<std::size_t> gradient;
  };

  /// For each buffer, an activation whose block is of its size.
  std::vector<std::size_t> sized_as;
  /// For each activation.
  std::vector<output> outputs;
  /// For each activation, how often layers, connections and heads read it.
  std::vector<std::size_t> readers;
  /// For each activation and each of its inputs, where that input's gradient is written. The first
  /// reader to run backward writes the gradient itself. Any other gets a buffer of its own, which
  /// is then added to it.
  std::vector<std::vector<std::optional<std::size_t>>> input_gradients;
  /// The same for each head. Heads come before all layers, in their own order.
  std::vector<std::optional<std::size_t>> head_gradients;
  /// The same for `partitioned_graph::items`, which follows them.
  std::optional<std::size_t> item_gradient;
};

memory_plan plan_memory(const graph& model, const partitioned_graph& parts);

/// About how many bytes one Worker's activations and their gradients take, in a batch of `rows`.
std::uint64_t activation_bytes(const graph& model, const partitioned_graph& parts,
                               std::uint32_t rank, std::size_t rows);

inline std::uint64_t activation_bytes(const graph& model, std::size_t rows) {
  return activation_bytes(model, whole_graph(model), 0, rows);
}

}  // namespace troupe::internal
