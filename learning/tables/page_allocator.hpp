#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace troupe::internal {

/// Takes large arrays straight from the system, and gives them back when they are freed. On the
/// heap, arrays that keep changing size leave holes among the rows, which stay resident.
template <class Element>
struct page_allocator {
  using value_type = Element;

  /// Below this, rounding up to whole pages would waste more than the holes.
  static constexpr std::size_t least_mapped_bytes = std::size_t{16} << 10U;

  Element* allocate(std::size_t count) {
    if (count * sizeof(Element) < least_mapped_bytes)
      return std::allocator<Element>().allocate(count);
    void* const start = ::mmap(nullptr, count * sizeof(Element), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (start == MAP_FAILED)
      throw std::bad_alloc();
    return static_cast<Element*>(start);
  }

  void deallocate(Element* start, std::size_t count) {
    if (count * sizeof(Element) < least_mapped_bytes)
      std::allocator<Element>().deallocate(start, count);
    else
      ::munmap(start, count * sizeof(Element));
  }

  bool operator==(const page_allocator&) const = default;
};

}  // namespace troupe::internal
