#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "learning/tables/key_sort.hpp"
#include "learning/tables/table_shard.hpp"

namespace troupe::internal {

/// A table as it was between two updates. Another thread may read it while updates go on.
class table_snapshot {
 public:
  /// `update` is the last that the table has had.
  table_snapshot(std::shared_ptr<held_shards> table, std::uint32_t update);
  table_snapshot(const table_snapshot&) = delete;
  table_snapshot& operator=(const table_snapshot&) = delete;
  ~table_snapshot();

  const table_settings& settings() const { return table_->settings; }
  range shards() const { return table_->numbers; }

  /// A shard's records, by ascending key, until the next call. Updates wait while it is copied,
  /// but not while it is sorted. Each shard can be taken once, after which updates keep nothing for
  /// it.
  const shard_records& take(std::size_t shard);

 private:
  /// Copies the shard into `unsorted_`, and ends its log.
  void copy_shard(std::size_t shard);
  void copy_in_order(std::span<const float> records, std::size_t words, std::vector<float>& out);

  std::shared_ptr<held_shards> table_;
  /// One for each shard.
  std::vector<undo_log> logs_;
  /// Kept from shard to shard, since fresh memory costs more than the copy.
  key_sorter sorter_;
  std::vector<keyed_record> order_;
  shard_records unsorted_;
  shard_records taken_;
};

}  // namespace troupe::internal
