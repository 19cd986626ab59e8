#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "learning/base/random.hpp"
#include "learning/tables/key_group.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// Applies updates to a table's shards, a `key_group` at a time: it admits new keys, gathers the
/// rows into arrays for the optimizer, and scatters the results back.
class table_updater {
 public:
  /// `table` must outlive it.
  explicit table_updater(held_shards& table);

  /// As `sparse_table::apply`, but evicts nothing. The caller checks `update`, and holds the lock.
  std::optional<std::uint64_t> apply(const table_update& update);

  /// Keys may wait from a run that had admission, though this one has none.
  void expect_waiting_keys() { checks_admission_ = true; }

 private:
  void update_group(const table_update& update, std::size_t begin);
  void admit_absent(const table_update& update);
  bool admit(const key_location& place, const table_update& update, const random_stream& draws);
  void gather(const table_update& update);
  void scatter(const table_update& update);
  void find_rows_not_finite(const table_update& update);
  void note_not_finite(std::uint64_t key);

  held_shards& table_;
  std::size_t dim_;
  random_stream admission_;
  bool checks_admission_;
  std::optional<std::uint64_t> not_finite_;

  key_group group_;
  /// The optimizer's arrays, with a row for each of the group's `present`.
  std::vector<float> gradients_;
  std::vector<float> values_;
  std::vector<float> next_values_;
  std::vector<std::vector<float>> state_;
  std::vector<float*> state_starts_;
};

}  // namespace troupe::internal
