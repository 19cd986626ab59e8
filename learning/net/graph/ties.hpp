#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// A tensor that a layer declares, and takes from elsewhere through `share_from`.
struct tied_tensor {
  /// Its `layer` is the one that declares it.
  parameter declared;
  /// Index into that layer's `uses`.
  std::size_t use = 0;
  /// Its entry in the layer's `parameters` object.
  section options;
};

/// Points each tied tensor's use at the parameter where its chain ends. Refuses unknown names,
/// cycles, running statistics and shapes that differ.
void tie_parameters(std::span<const tied_tensor> ties, graph& model);

}  // namespace troupe::internal
