#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "learning/data/scan/block_cache.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// How a set's rows are cut into blocks, and which of them count for less or more than 1.
struct set_blocks {
  std::vector<std::uint32_t> rows;
  /// Ascending.
  std::vector<row_location> skipped;
  /// Whether some good row has a weight other than 1.
  bool has_weights = false;
};

/// A block's rows as `row_packing` leaves them, and what keeps their words alive.
struct ready_block {
  std::vector<ready_row> rows;
  std::vector<std::shared_ptr<const void>> owners;
};

/// A data set of extracted rows, which a format finishes as they are read. Only the blocks that
/// were used last are in memory.
class ready_dataset : public dataset {
 public:
  struct fetched_rows {
    std::vector<ready_row> rows;
    block_cache<ready_block>::held_blocks blocks;
    /// Where `rows` are in those.
    std::vector<const ready_row*> places;
  };

  const std::vector<source>& sources() const final { return format_->sources(); }
  const std::vector<std::uint32_t>& block_rows() const final { return blocks_.rows; }
  std::vector<row_location> skipped_rows() const final { return blocks_.skipped; }
  void read(std::span<const row_location> rows, batch& out) const final;
  double weight(std::span<const row_location> rows) const final;
  bool has_unit_weights() const final { return !blocks_.has_weights && blocks_.skipped.empty(); }

  void fetch(std::span<const row_location> rows, fetched_rows& out) const;

  /// Drops the blocks that it keeps for later reads.
  void release_blocks() const { cache_.clear(); }

  const std::shared_ptr<const row_format>& format() const { return format_; }
  bool has_weights() const { return blocks_.has_weights; }

 protected:
  /// `fitted` must be so before a row is read.
  ready_dataset(std::shared_ptr<const row_format> fitted, set_blocks blocks);

  bool is_skipped(row_location row) const;

  /// What the blocks in memory take, if all rows' words take `word_bytes`.
  std::uint64_t held_block_bytes(std::uint64_t word_bytes) const;

  /// Without `with_words`, only the weights are needed.
  virtual ready_block load(std::uint32_t block, bool with_words) const = 0;

 private:
  std::shared_ptr<const row_format> format_;
  set_blocks blocks_;
  block_cache<ready_block> cache_;
  /// Every worker needs the weights of a whole batch, but the words only of its own part.
  block_cache<std::vector<float>> weights_;
};

}  // namespace troupe::internal
