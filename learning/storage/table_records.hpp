#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learning/storage/checkpoint.hpp"

namespace troupe::internal {

/// Reads stored records in turn, through a small buffer.
class record_reader {
 public:
  explicit record_reader(const stored_records& records);

  /// How many records its buffer holds.
  std::size_t capacity() const { return capacity_; }

  /// The next `count` records, or all that are left, without passing them. `count` is at most the
  /// capacity. They are valid until the next call of this or `next`.
  std::span<const float> peek(std::size_t count);

  /// Passes records that `peek` has given.
  void skip(std::size_t count) { position_ += count * unread_.words; }

  /// Null after the last. It is valid until the next call.
  const float* next();

 private:
  void refill();

  stored_records unread_;
  std::size_t capacity_;
  std::vector<float> buffer_;
  std::size_t position_ = 0;
};

}  // namespace troupe::internal
