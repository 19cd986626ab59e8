#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "learning/tables/first_values.hpp"
#include "learning/tables/table_shard.hpp"

namespace troupe::internal {

/// Where a key of a group belongs.
struct key_location {
  table_shard* shard = nullptr;
  std::uint64_t hash = 0;
  std::uint32_t row = record_store::none;
  /// Its place in the whole list of keys.
  std::size_t position = 0;
};

/// A few consecutive keys of a pull or an update. Their cache misses overlap, and their rows stay
/// in the cache while they are gathered into arrays for the optimizer and scattered back.
class key_group {
 public:
  explicit key_group(const table_settings& settings);

  /// How many keys it takes at a time.
  std::size_t capacity() const { return capacity_; }

  /// Sorts the keys from `keys[begin]` on into `present` and `absent`, and fetches the first
  /// `words_needed` of each row.
  void locate(held_shards& table, std::span<const std::uint64_t> keys, std::size_t begin,
              std::size_t words_needed);

  /// Writes a row for each of `absent`, one after another.
  void write_first_values_of_absent(std::span<const std::uint64_t> keys, float* out);

  /// The keys with a row, and those without.
  std::vector<key_location> present;
  std::vector<key_location> absent;

 private:
  std::size_t capacity_;
  first_values first_;
  std::vector<std::uint64_t> absent_keys_;
};

/// A call of memcpy costs several times as much as one value.
inline void copy_row(const float* from, std::size_t dim, float* to) {
  if (dim == 1)
    *to = *from;
  else
    std::memcpy(to, from, dim * sizeof(float));
}

}  // namespace troupe::internal
