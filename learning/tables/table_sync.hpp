#pragma once

// How server groups keep their copies of a table together, by exchanging changed rows only. As for
// a dense slice, a group sends value - baseline, the master adds it to the global row, and the
// group takes the global row plus whatever it has changed since it sent.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// `dim` values for each of the keys, which are distinct.
struct keyed_rows {
  std::vector<std::uint64_t> keys;
  std::vector<float> values;
};

/// One group's record of what it has changed in its working table.
class table_changes {
 public:
  explicit table_changes(std::uint32_t dim);
  table_changes(table_changes&& other) noexcept;
  ~table_changes();

  /// To be called with an update's keys before it is applied.
  void note(const sparse_table& working, std::span<const std::uint64_t> keys);

  /// Each changed row less its baseline. The rows as they are now become the baseline. Keys that
  /// have no row, since they wait for admission or were evicted, are left out.
  keyed_rows take(const sparse_table& working);

  /// Takes the master's answer to the last `take`.
  void merge(sparse_table& working, std::span<const std::uint64_t> keys,
             std::span<const float> global);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// The global rows, and which of them each group has yet to see.
class table_master {
 public:
  /// `start` holds what every group's working table starts with.
  table_master(sparse_table start, std::uint32_t groups);
  table_master(table_master&& other) noexcept;
  ~table_master();

  /// Adds `scale` times a group's changes. Returns the global rows of those keys, and of all that
  /// other groups have changed since this one last came. `update` is the `last_update` of
  /// the group's working table, by which the global rows age.
  keyed_rows exchange(std::uint32_t group, std::span<const std::uint64_t> keys,
                      std::span<const float> changes, float scale, std::uint64_t update);

  /// Keys that have a global row.
  std::uint64_t rows() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace troupe::internal
