#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// Some rows of every batch: run `part` of `parts`, and within that run `subpart` of `subparts`.
/// Cutting twice keeps rows at their data coordinate, whatever the size of the batch.
struct row_share {
  std::uint32_t part = 0;
  /// With 0, it has no rows.
  std::uint32_t parts = 0;
  std::uint32_t subpart = 0;
  std::uint32_t subparts = 1;

  range of(std::size_t batch_rows) const {
    if (parts == 0)
      return {};
    const range outer = even_part(batch_rows, parts, part);
    const range inner = even_part(outer.count, subparts, subpart);
    return {outer.first + inner.first, inner.count};
  }

  bool operator==(const row_share&) const = default;
};

/// What one Worker holds of an activation. An image's features are its channels.
struct block {
  row_share rows;
  range features;

  bool empty() const { return features.count == 0; }
  bool operator==(const block&) const = default;
};

/// By rank.
using block_layout = std::vector<block>;

/// The ranks whose blocks are not empty, ascending.
inline std::vector<std::uint32_t> holders_of(const block_layout& blocks) {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < blocks.size(); ++rank) {
    if (!blocks[rank].empty())
      ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace troupe::internal
