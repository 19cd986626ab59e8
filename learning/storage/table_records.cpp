#include "learning/storage/table_records.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

/// A merge has a buffer for every shard.
constexpr std::size_t buffer_words = 8192;

}  // namespace

record_reader::record_reader(const stored_records& records)
    : unread_(records), capacity_(std::max<std::size_t>(buffer_words / records.words, 1)) {}

std::span<const float> record_reader::peek(std::size_t count) {
  const std::size_t words = count * unread_.words;
  if (buffer_.size() - position_ < words && unread_.count > 0)
    refill();
  return std::span(buffer_).subspan(position_, std::min(words, buffer_.size() - position_));
}

const float* record_reader::next() {
  const std::span<const float> record = peek(1);
  if (record.empty())
    return nullptr;
  skip(1);
  return record.data();
}

void record_reader::refill() {
  const std::size_t kept_words = buffer_.size() - position_;
  std::shift_left(buffer_.begin(), buffer_.end(), static_cast<std::ptrdiff_t>(position_));
  position_ = 0;
  const auto count = std::min<std::uint64_t>(capacity_ - kept_words / unread_.words, unread_.count);
  buffer_.resize(kept_words + count * unread_.words);
  const auto added = std::as_writable_bytes(std::span(buffer_).subspan(kept_words));
  unread_.file.read(unread_.offset, added);
  unread_.offset += added.size();
  unread_.count -= count;
}

}  // namespace troupe::internal
