#pragma once

#include <string>
#include <vector>

#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// A chain of layers named a, b, c..., each with parameters of the given sizes.
inline graph layers_of(const std::vector<std::vector<std::int64_t>>& sizes) {
  graph model;
  for (std::size_t layer = 0; layer < sizes.size(); ++layer) {
    model.layers.push_back({std::string(1, static_cast<char>('a' + layer))});
    for (const std::int64_t size : sizes[layer]) {
      model.layers.back().parameters.push_back(model.parameters.size());
      model.layers.back().uses.push_back({model.parameters.size()});
      model.parameters.push_back({std::to_string(model.parameters.size()), {size}, layer});
    }
  }
  return model;
}

}  // namespace troupe::internal
