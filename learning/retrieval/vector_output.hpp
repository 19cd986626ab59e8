#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "learning/base/ranges.hpp"
#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// A vector that a model has for each row: a layer's output, or a feature's.
struct vector_output {
  /// Where a feature lies in one of the graph's sources.
  struct feature_place {
    std::size_t source = 0;
    /// Its fields, or its values.
    range columns;
  };

  std::string name;
  std::size_t width = 0;
  /// Those that have to run, ascending. The last gives the vector, or has the feature's table.
  /// None for a feature of numbers.
  std::vector<std::size_t> layers;
  std::optional<feature_place> feature;
  /// The features that it depends on. None for data without columns.
  std::vector<std::string> features;
};

vector_output output_of_layer(const graph& model, std::size_t layer);

/// `name` is the tower `query` or `item`, or else a layer, or else a feature. Refuses any other.
vector_output find_vector_output(const graph& model, const std::string& name);

}  // namespace troupe::internal
