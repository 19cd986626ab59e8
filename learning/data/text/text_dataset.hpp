#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "learning/data/text/block_store.hpp"
#include "learning/data/text/text_format.hpp"

namespace troupe::internal {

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
  /// Whether some row has a weight other than 1.
  bool has_weights = false;
  /// Empty if labels are any numbers.
  label_counts labels;
};

/// `format` must be fitted, and `store` hold the set's blocks.
std::shared_ptr<const dataset> make_text_dataset(scanned_set set,
                                                 std::shared_ptr<const text_format> format,
                                                 std::shared_ptr<const block_store> store);

}  // namespace troupe::internal
