#include "learning/storage/table_records.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

/// A merge has a buffer for every shard.
constexpr std::size_t buffer_words = 8192;

}  // namespace

std::span<const float> stored_words(const stored_records& records) {
  const void* const start = records.file.bytes().subspan(records.offset).data();
  return {static_cast<const float*>(start), records.count * records.words};
}

void release_records(const stored_records& records) {
  records.file.release(std::as_bytes(stored_words(records)));
}

record_reader::record_reader(const stored_records& records, bool in_place)
    : unread_(records), capacity_(std::max<std::size_t>(buffer_words / records.words, 1)) {
  if (in_place) {
    held_ = stored_words(records);
    unread_.count = 0;
  }
}

std::span<const float> record_reader::peek(std::size_t count) {
  const std::size_t words = count * unread_.words;
  if (held_.size() < words && unread_.count > 0)
    refill();
  return held_.first(std::min(words, held_.size()));
}

void record_reader::refill() {
  const std::size_t kept_words = held_.size();
  std::shift_left(buffer_.begin(), buffer_.end(), std::ssize(buffer_) - std::ssize(held_));
  const auto count = std::min<std::uint64_t>(capacity_ - kept_words / unread_.words, unread_.count);
  buffer_.resize(kept_words + count * unread_.words);
  const auto added = std::as_writable_bytes(std::span(buffer_).subspan(kept_words));
  unread_.file.read(unread_.offset, added);
  unread_.offset += added.size();
  unread_.count -= count;
  held_ = buffer_;
}

}  // namespace troupe::internal
