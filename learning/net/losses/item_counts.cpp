#include "learning/net/losses/item_counts.hpp"

#include <vector>

#include "learning/tables/shards.hpp"

namespace troupe::internal {

std::uint64_t item_of_row(const batch& rows, key_field id, std::size_t row) {
  std::uint64_t item = 0;
  for (const key_entry& entry : rows.keys[id.source].row(row)) {
    if (entry.field == id.field)
      item += mix_key(entry.key);
  }
  return item;
}

item_counts::item_counts(const dataset& rows, key_field id) {
  batch block;
  std::vector<row_location> locations;
  for (std::uint32_t number = 0; number < rows.block_rows().size(); ++number) {
    locations.clear();
    for (std::uint32_t row = 0; row < rows.block_rows()[number]; ++row)
      locations.push_back({number, row});
    rows.read(locations, block);
    for (std::size_t row = 0; row < block.rows; ++row) {
      if (block.weights[row] != 0)
        ++counts_[item_of_row(block, id, row)];
    }
  }
}

}  // namespace troupe::internal
