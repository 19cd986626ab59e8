#pragma once

#include <string>
#include <vector>

#include "learning/net/partition/partitioned_graph.hpp"

namespace troupe::internal {

/// A source, a layer, an inserted step or the loss, for people.
struct described_step {
  std::string name;
  /// A layer's type, or what an inserted step does.
  std::string type;
  activation_kind kind = activation_kind::layer;
  /// Places in the same list.
  std::vector<std::size_t> inputs;
  std::string workers;
  /// The size of one Worker's block, such as `64 rows x [256]`.
  std::string block;
};

/// The sources that are read, all steps in the order in which they run, and then the loss.
std::vector<described_step> describe_steps(const graph& model, const partitioned_graph& parts,
                                           std::size_t batch_rows);

/// The same in Graphviz's DOT language.
std::string to_graphviz(const std::vector<described_step>& steps);

/// The value of `plan::partitioning`.
std::string describe_partitioning(const graph& model, const partitioned_graph& parts);

}  // namespace troupe::internal
