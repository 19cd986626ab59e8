#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "messages/memory_region.hpp"
#include "messages/payload.hpp"

namespace troupe::internal {

/// A node's tensor memory for one generation. Steps repeat, so it soon stops growing. Buffers come
/// from shared memory while that lasts, and then from private memory, which travels as bytes.
/// Any thread may use it, and payloads may outlive it.
class buffer_pool {
 public:
  /// Shares at most `shared_bytes`, and nothing if that is 0.
  explicit buffer_pool(std::size_t shared_bytes = 0);

  /// A buffer of unspecified content, aligned to 64 bytes.
  template <class Element>
  payload allocate(std::size_t count) {
    return allocate_bytes(count * sizeof(Element));
  }

  template <class Element>
  payload copy_of(std::span<const Element> elements) {
    payload copy = allocate<Element>(elements.size());
    std::copy(elements.begin(), elements.end(), copy.writable<Element>().begin());
    return copy;
  }

  /// A copy that this process will only send.
  payload copy_to_send(std::span<const std::byte> bytes);

  /// A buffer that the pool never takes back, for a caller who keeps free ones itself. `capacity`
  /// must come from `capacity_for`.
  payload allocate_for_good(std::size_t capacity);

  /// Rounds up by at most an eighth, so that buffers of nearly equal size serve each other.
  static std::size_t capacity_for(std::size_t size);

  /// Null if nothing is shared.
  const memory_region* shared_region() const { return shared_.region.get(); }

 private:
  struct arena {
    std::shared_ptr<memory_region> region;
    std::size_t used = 0;

    bool has_room(std::size_t size) const { return region && region->reserve(used, size); }
  };

  struct buffer {
    std::shared_ptr<memory_region> region;
    buffer_header* header = nullptr;
  };

  payload allocate_bytes(std::size_t size);
  buffer carve(std::size_t capacity);

  std::mutex mutex_;
  arena shared_;
  arena private_;
  std::map<std::size_t, std::vector<buffer>> buffers_by_capacity_;
};

}  // namespace troupe::internal
