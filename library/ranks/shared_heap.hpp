#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "messages/buffer_pool.hpp"

namespace troupe::internal {

/// A rank's memory, for its chunks and for `troupe::allocator`. A program keeps its buffers across
/// generations, so this lasts too; a buffer that a lost peer referred to is never used again. Any
/// thread may use it.
class shared_heap {
 public:
  explicit shared_heap(bool shares);

  const std::shared_ptr<buffer_pool>& pool() const { return pool_; }

  void* allocate(std::size_t bytes);
  void release(void* start) noexcept;

  /// A reference that other processes can follow, if the bytes came from `allocate`. Otherwise it
  /// borrows them.
  payload refer_to(std::span<const std::byte> bytes) const;

 private:
  struct free_buffer {
    payload memory;
    bool has_pages = true;
  };

  std::shared_ptr<buffer_pool> pool_;
  mutable std::mutex mutex_;
  std::map<const std::byte*, payload> allocated_;
  std::multimap<std::size_t, free_buffer> free_by_capacity_;
  /// Of the free buffers that have their pages.
  std::size_t kept_bytes_ = 0;
};

}  // namespace troupe::internal
