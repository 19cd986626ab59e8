#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/base/random.hpp"
#include "learning/tables/found_rows.hpp"
#include "learning/tables/table_shard.hpp"

namespace troupe::internal {

/// Applies updates to a table's shards. It takes a *group* of keys at a time, few enough that their
/// rows stay in the cache while they are gathered into arrays for the optimizer and written back.
class table_updater {
 public:
  /// `table` must outlive it.
  explicit table_updater(held_shards& table);

  /// As `sparse_table::apply`, but evicts nothing. The caller checks `update`, finds its keys, and
  /// holds the lock.
  std::optional<std::uint64_t> apply(const table_update& update, const found_rows& found);

  /// Keys may wait from a run that had admission, though this one has none.
  void expect_waiting_keys() { checks_admission_ = true; }

 private:
  /// Places among an update's keys.
  using key_places = std::span<const std::uint32_t>;

  key_places group_at(key_places all, std::size_t first) const;
  void update_rows(const table_update& update, const found_rows& found, key_places group);
  void add_rows(const table_update& update, key_places group);
  key_places admitted_of(const table_update& update, key_places group);
  bool admit(const table_update& update, std::uint32_t place, const random_stream& draws);
  bool optimize(const table_update& update, key_places group);
  void write_back(std::span<float* const> records, std::uint64_t number);
  void find_rows_not_finite(const table_update& update, key_places group);
  void note_not_finite(std::uint64_t key);

  held_shards& table_;
  std::size_t dim_;
  std::size_t group_size_;
  first_values first_;
  random_stream admission_;
  bool checks_admission_;
  std::optional<std::uint64_t> not_finite_;

  /// The update's keys with a row, and those without.
  std::vector<std::uint32_t> present_;
  std::vector<std::uint32_t> absent_;

  /// Of the group in hand.
  std::vector<std::uint32_t> admitted_;
  std::vector<std::uint64_t> new_keys_;
  std::vector<float*> records_;
  /// The optimizer's arrays.
  std::vector<float> gradients_;
  std::vector<float> values_;
  std::vector<float> next_values_;
  std::vector<std::vector<float>> state_;
  std::vector<float*> state_starts_;
};

}  // namespace troupe::internal
