#pragma once

#include <xxhash.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "learning/data/text/label.hpp"
#include "learning/data/text/row_parser.hpp"

namespace troupe::internal {

/// A hash of rows' fields in the job's order, which is the same however they were saved.
class content_hash {
 public:
  /// Returns the hash of this row alone.
  std::uint64_t add(const parsed_row& row, const label& name) {
    const std::size_t first = used_;
    put_text(name.text);
    put_value(name.number);
    put_value(row.weight);
    put(row.numbers.data(), row.numbers.size() * sizeof(double));
    for (const std::string_view category : row.categories)
      put_text(category);
    // A sum does not depend on the order of the entries.
    std::uint64_t sum = 0;
    for (const key_entry& entry : row.features)
      sum += entry.value == 0 ? 0 : XXH3_64bits(&entry, sizeof entry);
    put_value(sum);
    const std::uint64_t own = XXH3_64bits(bytes_.data() + first, used_ - first);
    end_row();
    return own;
  }

  void add_skipped() {
    put_value(std::uint8_t{0});
    end_row();
  }

  std::uint64_t value() const { return XXH3_64bits_withSeed(bytes_.data(), used_, earlier_); }

 private:
  static constexpr std::size_t flush_bytes = 16'384;

  [[gnu::noinline]] void grow(std::size_t count) { bytes_.resize(2 * (used_ + count)); }

  /// Inlined, a copy of a fixed size is one instruction. As a call, it slows a scan by a tenth.
  [[gnu::always_inline]] void put(const void* start, std::size_t count) {
    if (used_ + count > bytes_.size())
      grow(count);
    if (count > 0)
      std::memcpy(bytes_.data() + used_, start, count);
    used_ += count;
  }

  template <class Value>
  void put_value(Value value) {
    put(&value, sizeof value);
  }

  /// No text holds a zero byte.
  void put_text(std::string_view text) {
    put(text.data(), text.size());
    put_value('\0');
  }

  void end_row() {
    if (used_ >= flush_bytes) {
      earlier_ = value();
      used_ = 0;
    }
  }

  std::vector<char> bytes_;
  std::size_t used_ = 0;
  std::uint64_t earlier_ = 0;
};

}  // namespace troupe::internal
