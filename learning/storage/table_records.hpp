#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learning/storage/checkpoint.hpp"

namespace troupe::internal {

/// Where the records are mapped. Reading them there makes them resident, until they are released.
std::span<const float> stored_words(const stored_records& records);
void release_records(const stored_records& records);

/// Reads stored records in turn, through a small buffer or else where they are mapped.
class record_reader {
 public:
  explicit record_reader(const stored_records& records, bool in_place = false);
  record_reader(record_reader&&) = default;

  /// How many records its buffer holds.
  std::size_t capacity() const { return capacity_; }

  /// The next `count` records, or all that are left, without passing them. `count` is at most the
  /// capacity. They are valid until the next call of this.
  std::span<const float> peek(std::size_t count);

  /// Passes records that `peek` has given.
  void skip(std::size_t count) { held_ = held_.subspan(count * unread_.words); }

 private:
  void refill();

  stored_records unread_;
  std::size_t capacity_;
  std::vector<float> buffer_;
  /// The next records, which come before `unread_`.
  std::span<const float> held_;
};

}  // namespace troupe::internal
