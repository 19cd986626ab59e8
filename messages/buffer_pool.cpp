#include "messages/buffer_pool.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "learning/kernels/copying.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t smallest_private_region = std::size_t{4} << 20U;

}  // namespace

std::size_t buffer_pool::capacity_for(std::size_t size) {
  const std::size_t unit = std::max(std::bit_floor(size) / 8, alignof(buffer_header));
  return (size + unit - 1) / unit * unit;
}

buffer_pool::buffer_pool(std::size_t shared_bytes)
    : shared_{shared_bytes > 0 ? memory_region::make_shared(shared_bytes) : nullptr} {}

payload buffer_pool::allocate_bytes(std::size_t size) {
  if (size == 0)
    return {};
  const std::size_t capacity = capacity_for(size);
  const std::lock_guard lock(mutex_);
  std::vector<buffer>& buffers = buffers_by_capacity_[capacity];
  // Taking the first free one keeps the same few in use, and in the cache.
  auto free = std::find_if(buffers.begin(), buffers.end(), [](const buffer& candidate) {
    return candidate.header->references.load(std::memory_order_acquire) == 0;
  });
  if (free == buffers.end())
    free = buffers.insert(buffers.end(), carve(capacity));
  free->header->references.store(1, std::memory_order_relaxed);
  free->header->withdrawn.store(false, std::memory_order_relaxed);
  return {free->region, free->header, {reinterpret_cast<std::byte*>(free->header + 1), size}};
}

payload buffer_pool::copy_to_send(std::span<const std::byte> bytes) {
  // A socket would read it on this core.
  if (shared_region() == nullptr)
    return copy_of(bytes);
  payload copy = allocate_bytes(bytes.size());
  copy_for_another_core(copy.writable<std::byte>(), bytes);
  return copy;
}

payload buffer_pool::allocate_for_good(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  const buffer made = carve(capacity);
  made.header->references.store(1, std::memory_order_relaxed);
  return {made.region, made.header, {reinterpret_cast<std::byte*>(made.header + 1), capacity}};
}

buffer_pool::buffer buffer_pool::carve(std::size_t capacity) {
  const std::size_t size = sizeof(buffer_header) + capacity;
  arena& source = shared_.has_room(size) ? shared_ : private_;
  if (&source == &private_ && !private_.has_room(size))
    private_ = {memory_region::make_private(std::max(size, smallest_private_region))};
  auto* const header = new (&source.region->bytes()[source.used]) buffer_header;
  source.used += size;
  return {source.region, header};
}

}  // namespace troupe::internal
