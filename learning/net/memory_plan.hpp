#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "learning/net/graph.hpp"

namespace troupe::internal {

/// Which buffer holds each of a net's activations and gradients. Buffers are known by number.
struct memory_plan {
  /// For the output of a source or a layer.
  struct output {
    /// None for a source that is read straight from the batch.
    std::optional<std::size_t> values;
    /// None if no parameter, table or loss needs it.
    std::optional<std::size_t> gradient;
  };

  /// For each buffer, how many values it holds for one row.
  std::vector<std::size_t> row_sizes;
  /// For each source, and then each layer.
  std::vector<output> outputs;
  /// For each layer and each of its inputs, where it writes that input's gradient. The first
  /// reader to run backward writes the gradient itself. Any other gets a buffer of its own, which
  /// is then added to it.
  std::vector<std::vector<std::optional<std::size_t>>> input_gradients;
};

memory_plan plan_memory(const graph& model);

}  // namespace troupe::internal
