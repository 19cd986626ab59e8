#pragma once

// How a table shard's base and deltas become its records again.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learning/base/checksum.hpp"
#include "learning/storage/checkpoint.hpp"
#include "learning/tables/key_sort.hpp"

namespace troupe::internal {

/// Finds the newest record of each key among the pieces of one shard. It reads them where they are
/// mapped, and keeps its memory from one shard to the next.
class piece_merger {
 public:
  /// The newest piece comes first. Records below `kept_from` are left out.
  void add(const stored_records& records, record_age kept_from);

  /// What was added since the last call, by ascending key. It is valid until the next `add`.
  std::span<const keyed_record> merge();

 private:
  std::vector<keyed_record> added_;
  std::vector<keyed_record> merged_;
  std::size_t pieces_ = 0;
  key_sorter sorter_;
};

/// A table's rows without their optimizer state, one interval of keys after another, so that only
/// a part of them is ever in memory.
class merged_parts {
 public:
  /// `saved` must outlive it.
  merged_parts(const checkpoint& saved, std::string table, std::size_t threads);

  bool is_done() const { return parts_done_ > bounds_.size(); }

  /// Each shard's rows in the next interval, by ascending key, valid until the next call. The last
  /// call throws `damaged_checkpoint` if any piece was not as written.
  std::vector<stored_records> next();

 private:
  struct unread_piece {
    const mapped_piece* whole = nullptr;
    stored_records rows;
    running_checksum read;
  };

  void choose_bounds(std::uint64_t parts);

  /// Merges their rows below the bound into `buffer_`. Several threads may call it at once.
  void merge_shards(range shards, std::optional<std::uint64_t> bound);
  void verify_pieces();

  const checkpoint& saved_;
  std::string table_;
  std::size_t threads_;
  std::uint64_t rows_left_;
  /// Of a row without its state.
  std::size_t words_;
  /// By shard, newest first.
  std::vector<std::vector<unread_piece>> unread_;
  /// The least key of each part but the first.
  std::vector<std::uint64_t> bounds_;
  std::size_t parts_done_ = 0;

  /// Holds the part in hand, and where each shard's rows lie in it, in bytes.
  file_writer buffer_;
  std::atomic<std::size_t> buffered_bytes_ = 0;
  std::vector<range> places_;
};

}  // namespace troupe::internal
