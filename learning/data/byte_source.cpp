#include "learning/data/byte_source.hpp"

#include <algorithm>

namespace troupe::internal {

std::span<const std::byte> byte_source::peek() {
  while (unread_.size() < 2 && !ended_) {
    const std::size_t kept = unread_.size();
    if (kept == 1)
      buffer_[0] = unread_[0];
    unread_ =
        std::span{buffer_}.first(kept + produce_until_ended(std::span{buffer_}.subspan(kept)));
  }
  return unread_;
}

std::size_t byte_source::read_some(std::span<std::byte> out) {
  if (unread_.empty())
    return produce_until_ended(out);
  const std::size_t count = std::min(out.size(), unread_.size());
  std::copy_n(unread_.begin(), count, out.begin());
  skip(count);
  return count;
}

std::size_t byte_source::produce_until_ended(std::span<std::byte> out) {
  const std::size_t count = ended_ ? 0 : produce(out);
  ended_ = count == 0;
  return count;
}

}  // namespace troupe::internal
