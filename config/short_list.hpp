#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>

namespace troupe::internal {

/// A list that a constant can hold. Too many elements fail to compile.
template <class Element, std::size_t Capacity>
class short_list {
 public:
  constexpr short_list() = default;
  constexpr short_list(std::initializer_list<Element> given) { append(given); }
  template <std::size_t Size>
  constexpr short_list(const std::array<Element, Size>& given) {
    append(given);
  }

  constexpr const Element* begin() const { return elements_.data(); }
  constexpr const Element* end() const { return elements_.data() + size_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr void push_back(const Element& element) { elements_.at(size_++) = element; }

 private:
  template <class Range>
  constexpr void append(const Range& given) {
    for (const Element& element : given)
      push_back(element);
  }

  std::array<Element, Capacity> elements_{};
  std::size_t size_ = 0;
};

}  // namespace troupe::internal
