#pragma once

// Which table each layer reads. That is settled before any layer is made, so that it does not
// depend on their order.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/net/graph/graph.hpp"
#include "learning/net/graph/wiring.hpp"

namespace troupe::internal {

/// Neighbouring fields of a layer's input that have one table.
struct field_run {
  /// Index into `graph::sources`.
  std::size_t source = 0;
  std::string table;
  std::size_t dim = 0;
};

/// All empty for a layer that reads no keys.
struct table_choice {
  /// These two are as in `table_spec`.
  std::string name;
  std::string stem;
  /// The layer that says how the tables of that stem are trained, and whether it is this one.
  std::string trainer;
  bool is_trainer = false;
  /// The values in a row, if the layer, its features or another reader of the table says.
  std::optional<std::int64_t> dim;
  /// If some of its features have another `dim`: all its fields, in order.
  std::vector<field_run> runs;
};

/// Gives one for each of the model's list of layers. `begun` has its sources, and gains one for
/// each `field_run`. Refuses sharing that is ambiguous.
std::vector<table_choice> choose_tables(const model_spec& model, std::span<const wired_layer> order,
                                        std::span<const layer_type> types, graph& begun);

/// For a layer that needs rows of one `dim`, though a feature of `keys` has another.
error refuse_other_dim(const section& options, const source& keys, std::int64_t dim);

}  // namespace troupe::internal
