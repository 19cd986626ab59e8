#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/base/ranges.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// Into how many streams an epoch is cut, and the batches that they fill.
struct stream_layout {
  std::uint32_t streams = 1;
  std::uint32_t batch_size = 1;
};

/// The order in which an epoch visits the rows: a pure function of the seed, the epoch and the
/// block sizes. For one thread at a time.
///
/// The blocks are permuted and laid end to end. That line of rows is cut into windows of equal
/// length, and each window is shuffled on its own. So a reader needs only one window's blocks at
/// a time, and a data set no longer than a window is shuffled fully. Beside a few words for each
/// block, the order keeps one window in memory.
///
/// With several streams, the line is first cut into that many parts, which share the length of a
/// window among them. Each stream fills its own run of slots in every batch, so whoever reads some
/// slots needs only their streams' blocks.
class row_order {
 public:
  /// Without a seed, every epoch is in file order.
  row_order(std::vector<std::uint32_t> block_rows, std::optional<std::uint64_t> seed,
            std::uint32_t window_rows, stream_layout layout = {});

  std::uint64_t rows() const { return block_starts_.back(); }

  /// Finds the rows at positions [first, first + out.size()) of an epoch, in any order of calls.
  void locate(std::uint64_t epoch, std::uint64_t first, std::span<row_location> out);

 private:
  struct stream {
    /// Its part of the line of rows.
    range line;
    /// The window of `epoch_` that `shuffled` holds.
    std::optional<std::uint64_t> window;
    std::vector<row_location> shuffled;
  };

  void arrange_blocks(std::uint64_t epoch);
  void arrange_window(std::size_t number, std::uint64_t window);

  /// Copies part of a stream, whose positions count from its own start.
  void copy_stream(std::size_t number, std::uint64_t first, std::span<row_location> out);

  /// Copies part of the line of rows, as it is before its windows are shuffled.
  void copy_line(std::uint64_t first, std::span<row_location> out) const;

  std::vector<std::uint32_t> block_rows_;
  std::optional<std::uint64_t> seed_;
  /// Of one stream.
  std::uint32_t window_rows_;
  std::uint64_t batch_size_;

  std::uint64_t epoch_ = 0;
  /// The blocks in the order of `epoch_`.
  std::vector<std::uint32_t> blocks_;
  /// The position at which each of `blocks_` begins, and then the count of rows.
  std::vector<std::uint64_t> block_starts_;
  std::vector<stream> streams_;
};

}  // namespace troupe::internal
