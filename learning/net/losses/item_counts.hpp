#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>

#include "learning/data/dataset.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {

/// A row's key in that field. Several are combined into one, and none gives 0.
std::uint64_t item_of_row(const batch& rows, key_field id, std::size_t row);

/// How many rows have each item, whatever their weights, and so how often a batch will hold it.
class item_counts {
 public:
  /// Reads all rows once. Those of weight 0 are left out.
  item_counts(const dataset& rows, key_field id);

  /// At least 1, also for an item that no row has.
  std::uint64_t of(std::uint64_t item) const {
    const auto found = counts_.find(item);
    return found == counts_.end() ? 1 : found->second;
  }

  std::size_t distinct() const { return counts_.size(); }

 private:
  absl::flat_hash_map<std::uint64_t, std::uint64_t> counts_;
};

}  // namespace troupe::internal
