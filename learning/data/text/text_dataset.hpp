#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "learning/data/block_cache.hpp"
#include "learning/data/spill_file.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Blocks of extracted rows in a temporary file. Once it is filled, threads may fetch at once.
class block_store {
 public:
  struct stored_row {
    std::vector<std::uint64_t> words;
    label name;
    float weight = 0;
  };

  using held_blocks = block_cache<std::vector<stored_row>>::held_blocks;

  void add(row_words words, const label& name, float weight);
  void end_block();

  std::uint32_t blocks() const { return static_cast<std::uint32_t>(places_.size()); }

  /// Counts the rows' blocks from `first_block`. `held` keeps the result alive.
  std::vector<const stored_row*> fetch(std::uint32_t first_block,
                                       std::span<const row_location> rows, held_blocks& held) const;

  /// What the cache takes when it is full of `count` blocks.
  std::uint64_t resident_bytes(std::size_t count) const {
    return bytes_ / blocks() * std::min(count, cached_blocks);
  }

 private:
  std::shared_ptr<const std::vector<stored_row>> load(std::uint32_t block) const;

  spill_file spill_;
  std::vector<byte_range> places_;
  block_cache<std::vector<stored_row>> cache_;
  std::string open_block_;
  std::uint64_t bytes_ = 0;
};

/// What a scan found in the files of one set.
struct scanned_set {
  /// Such as `data.train`.
  std::string key;
  std::uint32_t first_block = 0;
  std::vector<std::uint32_t> block_rows;
  std::uint64_t rows = 0;
  std::vector<row_location> skipped;
  /// Of the fields that are read, however they were saved.
  std::uint64_t content_hash = 0;
  /// Empty if labels are any numbers.
  label_counts labels;
};

/// `format` must be fitted, and `store` hold the set's blocks.
std::shared_ptr<const dataset> make_text_dataset(scanned_set set,
                                                 std::shared_ptr<const row_format> format,
                                                 std::shared_ptr<const block_store> store);

}  // namespace troupe::internal
