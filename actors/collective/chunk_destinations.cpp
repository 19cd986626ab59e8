#include "actors/collective/chunk_destinations.hpp"

namespace troupe::internal {

void chunk_destinations::expect(call_id id, site where) {
  const std::lock_guard lock(mutex_);
  sites_[id] = std::move(where);
}

std::size_t chunk_destinations::forget(call_id id) {
  const std::lock_guard lock(mutex_);
  const auto entry = sites_.extract(id);
  return entry ? entry.mapped().chunks_placed : 0;
}

void chunk_destinations::forget_all() {
  const std::lock_guard lock(mutex_);
  sites_.clear();
}

std::span<char> chunk_destinations::place(envelope& mail) {
  auto* const chunk = std::get_if<message::chunk>(&mail.body);
  if (chunk == nullptr || chunk->data.size() < smallest_chunk)
    return {};
  const std::lock_guard lock(mutex_);
  const auto found = sites_.find(chunk->id);
  if (found == sites_.end())
    return {};
  site& where = found->second;
  if (mail.from.index != where.from || chunk->hop < where.first_hop ||
      chunk->signature != where.signature || chunk->first > where.signature.count)
    return {};
  const range bytes{chunk->first * where.signature.element.bytes, chunk->data.size()};
  if (bytes.count > where.buffer.size() - bytes.first)
    return {};
  ++where.chunks_placed;
  chunk->data = where.buffer.part<char>(bytes);
  return chunk->data.writable<char>();
}

}  // namespace troupe::internal
