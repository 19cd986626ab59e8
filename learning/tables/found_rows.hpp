#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/tables/first_values.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// Whether a key without a row reads as its first values in such a pull, and not as zeros.
inline bool reads_first_values(const table_settings& settings, pull_kind kind) {
  return kind == pull_kind::training && !settings.needs_admission();
}

/// Where a table has the rows of a list of keys. The list may grow, so that all of a step's pulls
/// and its update look for each key once. A change to the table makes it look for all again.
class found_rows {
 public:
  /// Keys are looked for so many at a time. Rows that are read as soon as they are found, in pieces
  /// of this size, are still in the cache and the TLB.
  static constexpr std::size_t block_keys = 256;

  /// `table` must outlive it.
  explicit found_rows(held_shards& table);
  found_rows(found_rows&& other) noexcept = default;

  /// Begins another list.
  void clear() { count_ = 0; }

  /// `keys` is the list so far, or a beginning of it. `guide` may have just found the same keys in
  /// another table. Tables that have always had the same keys number their rows alike, and then
  /// need no second probe.
  void find(std::span<const std::uint64_t> keys, const found_rows* guide = nullptr);

  /// Writes `dim` values for each of the keys at `places` in the list. A key without a row reads as
  /// its first values, or as zeros. The table must be as `find` saw it.
  void read(std::span<const std::uint64_t> keys, std::span<const std::uint32_t> places,
            bool first_if_absent, std::span<float> out);

  bool has_row(std::size_t place) const { return records_[place] != blank_.data(); }
  float* record(std::size_t place) const { return records_[place]; }

  /// That record's number, in a shard of so many rows.
  std::uint32_t number(std::size_t place, std::uint32_t rows) const {
    // A guess beyond the shard stands for its first record, which may have been the right one.
    return numbers_[place] < rows ? numbers_[place] : 0;
  }

 private:
  struct key_block;

  void follow(const found_rows& guide, const key_block& block);
  void probe(const key_block& block);
  void confirm(const key_block& block);

  held_shards& table_;
  first_values first_;
  /// Stands for the record of a key without a row, and is all zeros.
  std::vector<float> blank_;
  /// The table as it was last seen.
  std::uint64_t changes_seen_ = 0;
  std::uint64_t rows_seen_ = 0;

  /// For each of `count_` keys, its record and that record's number in its shard.
  std::size_t count_ = 0;
  std::vector<float*> records_;
  std::vector<std::uint32_t> numbers_;

  /// Kept between reads for their memory.
  std::vector<std::uint32_t> absent_;
  std::vector<std::uint64_t> absent_keys_;
  std::vector<float> absent_values_;
};

}  // namespace troupe::internal
