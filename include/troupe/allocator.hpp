#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

namespace troupe {
namespace internal {

class shared_heap;
void* allocate_in(shared_heap& heap, std::size_t bytes);
void release_in(shared_heap& heap, void* start) noexcept;

}  // namespace internal

/// Memory that ranks on one host read in place, so that a collective makes no copy of it. It comes
/// from `communicator::allocator`, is aligned to 64 bytes, and may outlive the communicator.
template <class Element>
class allocator {
 public:
  using value_type = Element;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  explicit allocator(std::shared_ptr<internal::shared_heap> heap) : heap_(std::move(heap)) {}

  /// There is no move, since a container that was moved from may allocate again.
  allocator(const allocator&) = default;
  allocator& operator=(const allocator&) = default;
  ~allocator() = default;

  template <class Other>
  // NOLINTNEXTLINE(google-explicit-constructor): containers convert allocators.
  allocator(const allocator<Other>& other) : heap_(other.heap_) {}

  Element* allocate(std::size_t count) {
    static_assert(alignof(Element) <= 64);
    if (count > std::numeric_limits<std::size_t>::max() / 2 / sizeof(Element))
      throw std::bad_array_new_length();
    return static_cast<Element*>(internal::allocate_in(*heap_, count * sizeof(Element)));
  }

  void deallocate(Element* start, std::size_t /*count*/) noexcept {
    internal::release_in(*heap_, start);
  }

  bool operator==(const allocator&) const = default;

 private:
  template <class Other>
  friend class allocator;

  std::shared_ptr<internal::shared_heap> heap_;
};

template <class Element>
using shared_vector = std::vector<Element, allocator<Element>>;

}  // namespace troupe
