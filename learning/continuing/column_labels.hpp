#pragma once

// Follows each feature through a model's layers, and labels every column by how it is computed. Two
// models compute the same in columns with the same label, wherever those lie, provided that the
// features which only one of them has make no difference.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/continuing/model_pair.hpp"

namespace troupe::internal {

/// Neighbouring columns of a row, or fields of a source of keys, with one origin.
struct column_run {
  std::uint64_t label = 0;
  std::size_t count = 0;
  /// If they depend only on features that the other model lacks: one of those. Otherwise null.
  const source_part* own_feature = nullptr;
};

using column_runs = std::vector<column_run>;

/// What each of the graph's sources gives, and then each of its layers.
std::vector<column_runs> label_columns(const model_side& side);

/// The runs of all of a layer's inputs, one input after another.
column_runs input_runs(const graph_layer& node, std::span<const column_runs> outputs);

/// Whether all depend only on features that the other model lacks.
bool are_own(const column_runs& runs);

/// One label for those that both models may have, whatever their order.
std::uint64_t label_of_kept(const column_runs& runs);

/// One label for all, in their order.
std::uint64_t label_in_order(const column_runs& runs);

/// Whether the inputs of a layer that adds can be added run by run, but for those that `are_own`.
bool add_run_by_run(const graph_layer& node, std::span<const column_runs> outputs);

}  // namespace troupe::internal
