#pragma once

#include <cstdint>
#include <memory>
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

  /// A shard's records, by ascending key. Updates wait while it is copied, but not while it is
  /// sorted. Each shard can be taken once, after which updates keep nothing for it.
  shard_records take(std::size_t shard);

 private:
  std::shared_ptr<held_shards> table_;
  /// One for each shard.
  std::vector<undo_log> logs_;
  /// Kept for its memory, since fresh pages for each shard cost more than the copy.
  shard_records unsorted_;
  key_sorter sorter_;
};

}  // namespace troupe::internal
