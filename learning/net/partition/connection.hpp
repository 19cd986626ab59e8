#pragma once

// One step serves for slicing, concatenating, splitting and bridging: forward, each Worker gets the
// overlaps of its new block with all old ones. Backward, the overlaps go the other way, and add up.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learning/net/partition/partitioned_graph.hpp"

namespace troupe::internal {

/// A block in one batch. Its values lie as [rows, pixels, features].
struct tile {
  range rows;
  range features;
  std::size_t pixels = 1;

  std::size_t size() const { return rows.count * pixels * features.count; }
};

tile tile_of(const activation& whole, std::uint32_t rank, std::size_t batch_rows);

tile overlap(const tile& left, const tile& right);

enum class arrival { overwrites, adds };

/// Takes the values where the two tiles overlap from one to the other.
void move_overlap(const tile& from, std::span<const float> values, const tile& to,
                  std::span<float> out, arrival how = arrival::overwrites);

/// The way of one overlap in the forward pass. Both ends may be one Worker.
struct route {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
};

/// Those that carry something in a batch of any of these sizes, ascending by `from`, then `to`.
std::vector<route> routes_of(const partitioned_graph& parts, const activation& connection,
                             std::span<const std::size_t> batch_sizes);

/// What it does to a batch of this size: some of `slice`, `concatenate`, `split` and `bridge`.
std::string name_connection(const partitioned_graph& parts, const activation& connection,
                            std::size_t batch_rows);

}  // namespace troupe::internal
