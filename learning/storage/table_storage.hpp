#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "learning/storage/checkpoint.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// Throws `bad_input` unless `saved` holds this table, with the same dim and optimizer state.
/// Admission and eviction may differ.
void require_loadable(const checkpoint& saved, const table_settings& settings);

/// These shards of a table, with each row's state and counters, whichever Servers wrote them.
sparse_table load_table(const checkpoint& saved, table_settings settings, range shards);

/// As above, from a table that may have had another name, and has passed `require_loadable`.
sparse_table load_table(const checkpoint& saved, const std::string& name, table_settings settings,
                        range shards);

/// Reads stored records in turn, through a small buffer.
class record_reader {
 public:
  explicit record_reader(const stored_records& records) : rest_(records) {}

  /// Null after the last. It is valid until the next call.
  const float* next();

 private:
  stored_records rest_;
  std::vector<float> buffer_;
  std::size_t position_ = 0;
};

/// Reads all rows of a table by ascending key, in bounded memory, by merging its sorted shards.
class merged_rows {
 public:
  merged_rows(const checkpoint& saved, const std::string& table);

  /// The next row's record, valid until the next call. There must be one.
  const float* next();

 private:
  struct contender {
    std::uint64_t key = 0;
    std::size_t shard = 0;
  };

  void advance(std::size_t shard);

  std::vector<record_reader> readers_;
  /// Each shard's current record, or null.
  std::vector<const float*> heads_;
  /// A tournament: node n holds the lesser of nodes 2n and 2n + 1, and the shards are the leaves.
  std::vector<contender> tree_;
  /// The shard of the record last given out.
  std::optional<std::size_t> taken_;
};

}  // namespace troupe::internal
