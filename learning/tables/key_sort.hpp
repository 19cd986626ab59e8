#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace troupe::internal {

struct keyed_record {
  std::uint64_t key = 0;
  const float* words = nullptr;
};

/// Sorts by radix, in time that grows with the count alone, whether the keys are hashes or a file's
/// own indexes. It keeps its memory from one call to the next.
class key_sorter {
 public:
  /// By ascending key, and those of one key stay in their order. There are fewer than 2^32.
  void sort(std::span<keyed_record> records);

 private:
  /// Orders `records` by the highest bits in which their keys differ, and adds the buckets that are
  /// still long to `unsorted_`.
  void split(std::span<keyed_record> records);

  std::vector<keyed_record> copy_;
  std::vector<std::uint32_t> places_;
  std::vector<std::span<keyed_record>> unsorted_;
};

}  // namespace troupe::internal
