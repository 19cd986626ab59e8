#include "library/ranks/shared_heap.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <troupe/allocator.hpp>

#include "config/error.hpp"
#include "config/resources.hpp"

namespace troupe::internal {
namespace {

/// Freed buffers keep this much for their next use, and beyond it give their pages back.
constexpr std::size_t most_kept_bytes = std::size_t{64} << 20U;

std::size_t page_bytes() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

/// Address space only, which each linked peer on the host maps too.
std::size_t shared_address_space() {
  return std::min(2 * usable_memory().amount, std::size_t{128} << 30U);
}

}  // namespace

shared_heap::shared_heap(bool shares)
    : pool_(std::make_shared<buffer_pool>(shares ? shared_address_space() : 0)) {}

void* shared_heap::allocate(std::size_t bytes) {
  const std::size_t capacity = buffer_pool::capacity_for(std::max<std::size_t>(bytes, 1));
  const std::lock_guard lock(mutex_);
  payload buffer;
  if (auto free = free_by_capacity_.extract(capacity)) {
    kept_bytes_ -= free.mapped().has_pages ? capacity : 0;
    buffer = std::move(free.mapped().memory);
  } else {
    try {
      buffer = pool_->allocate_for_good(capacity);
    } catch (const error&) {
      throw std::bad_alloc();
    }
  }
  std::byte* const start = buffer.writable<std::byte>().data();
  allocated_.emplace(start, std::move(buffer));
  return start;
}

void shared_heap::release(void* start) noexcept {
  const std::lock_guard lock(mutex_);
  auto entry = allocated_.extract(static_cast<const std::byte*>(start));
  if (!entry)
    return;
  payload& buffer = entry.mapped();
  const std::size_t capacity = buffer.size();
  // A peer may yet read a buffer that was withdrawn, and must find it marked so.
  const bool is_reusable = !buffer.was_withdrawn() || buffer.unique();
  const bool keeps_pages = is_reusable && kept_bytes_ + capacity <= most_kept_bytes;
  std::size_t size = capacity;
  if (keeps_pages)
    kept_bytes_ += capacity;
  else if (std::align(page_bytes(), page_bytes(), start, size) != nullptr)
    ::madvise(start, size / page_bytes() * page_bytes(),
              buffer.region() == pool_->shared_region() ? MADV_REMOVE : MADV_DONTNEED);
  if (is_reusable)
    free_by_capacity_.emplace(capacity, free_buffer{std::move(buffer), keeps_pages});
}

payload shared_heap::refer_to(std::span<const std::byte> bytes) const {
  const std::lock_guard lock(mutex_);
  if (const auto after = allocated_.upper_bound(bytes.data()); after != allocated_.begin()) {
    const auto& [start, buffer] = *std::prev(after);
    const auto offset =
        reinterpret_cast<std::uintptr_t>(bytes.data()) - reinterpret_cast<std::uintptr_t>(start);
    if (offset + bytes.size() <= buffer.size())
      return buffer.part<std::byte>({offset, bytes.size()});
  }
  // Only what the caller passed as writable is ever written.
  return payload::borrowing({const_cast<std::byte*>(bytes.data()), bytes.size()});
}

void* allocate_in(shared_heap& heap, std::size_t bytes) {
  return heap.allocate(bytes);
}

void release_in(shared_heap& heap, void* start) noexcept {
  heap.release(start);
}

}  // namespace troupe::internal
