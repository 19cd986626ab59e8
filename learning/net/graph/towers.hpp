#pragma once

#include <cstddef>
#include <optional>

#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// The layers that give a retrieval model's two vectors, as indices into `graph::layers`.
struct tower_pair {
  std::size_t query = 0;
  std::size_t item = 0;
  key_field item_id;
};

/// None unless the model's loss compares each row with the items of its whole batch.
std::optional<tower_pair> towers_of(const graph& model);

/// Refuses such a loss on anything but two vectors side by side, or beside another loss.
void require_towers(const graph& model);

}  // namespace troupe::internal
