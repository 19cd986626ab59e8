#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "learning/base/random.hpp"

namespace troupe::internal {

/// Fisher and Yates's shuffle. The result of std::shuffle differs between standard libraries.
template <class Element>
void shuffle(std::vector<Element>& elements, random_stream random) {
  for (std::size_t left = elements.size(); left > 1; --left)
    std::swap(elements[left - 1], elements[random.below(left, left)]);
}

}  // namespace troupe::internal
