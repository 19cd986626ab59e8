#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::internal {

/// A hash of rows' fields in the job's order, which is the same however they were saved. Runs of
/// format 1 know their data by it.
class content_hash {
 public:
  /// Takes `extracted_rows::content_of` a good row.
  void add(std::string_view content) {
    bytes_ += content;
    if (bytes_.size() >= flush_bytes) {
      earlier_ = value();
      bytes_.clear();
    }
  }

  void add_skipped() { add({"\0", 1}); }

  std::uint64_t value() const {
    return XXH3_64bits_withSeed(bytes_.data(), bytes_.size(), earlier_);
  }

 private:
  static constexpr std::size_t flush_bytes = 16'384;

  std::string bytes_;
  std::uint64_t earlier_ = 0;
};

}  // namespace troupe::internal
