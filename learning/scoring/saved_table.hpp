#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace troupe::internal {

/// A table as a model file holds it, used where it is mapped.
class saved_table {
 public:
  static constexpr std::size_t absent = static_cast<std::size_t>(-1);

  /// Reads the keys once.
  explicit saved_table(std::span<const std::uint64_t> ascending, std::span<const float> rows = {});

  /// Writes each wanted key's place in `keys`, or `absent`.
  void find(std::span<const std::uint64_t> wanted, std::span<std::size_t> places) const;

  /// Whether `keys` do ascend. If not, `find` may miss any.
  bool is_sorted() const { return is_sorted_; }

  std::span<const std::uint64_t> keys;
  /// A row for each key.
  std::span<const float> values;

 private:
  std::size_t bucket_of(std::uint64_t key) const {
    return std::min<std::uint64_t>(key >> shift_, starts_.size() - 1);
  }

  /// Keys fall into buckets by their leading bits. Each bucket's lie among the `widest_` from its
  /// start. Hashes are spread evenly, so that is a cache line or two, whatever the table's size.
  std::vector<std::size_t> starts_;
  std::size_t widest_ = 0;
  int shift_ = 0;
  bool is_sorted_ = true;
};

}  // namespace troupe::internal
