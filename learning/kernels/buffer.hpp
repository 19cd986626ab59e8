#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace troupe::internal {

/// A pass over a large tensor otherwise spends much of its time translating addresses.
void ask_for_huge_pages(void* start, std::size_t bytes);

/// Memory for kernels to work in. It starts on a cache line and never shrinks, so a steady step
/// allocates nothing.
template <class Element>
class buffer {
 public:
  /// Room for `count` elements. What it held survives unless it has to grow.
  std::span<Element> room_for(std::size_t count) {
    if (count > capacity_) {
      capacity_ = 0;
      elements_.reset();
      elements_.reset(static_cast<Element*>(::operator new(count * sizeof(Element), alignment)));
      capacity_ = count;
      ask_for_huge_pages(elements_.get(), count * sizeof(Element));
    }
    return {elements_.get(), count};
  }

 private:
  static constexpr std::align_val_t alignment{64};

  struct release {
    void operator()(Element* elements) const { ::operator delete(elements, alignment); }
  };

  std::unique_ptr<Element, release> elements_;
  std::size_t capacity_ = 0;
};

}  // namespace troupe::internal
