#include "learning/scoring/saved_table.hpp"

#include <algorithm>

namespace troupe::internal {

void saved_table::find(std::span<const std::uint64_t> wanted, std::span<std::size_t> places) const {
  std::fill(places.begin(), places.end(), keys.empty() ? absent : 0);
  if (keys.empty())
    return;
  // The binary searches take each step together and without a branch, so that their cache misses
  // overlap.
  constexpr std::size_t together = 64;
  for (std::size_t first = 0; first < wanted.size(); first += together) {
    const std::size_t end = std::min(first + together, wanted.size());
    for (std::size_t count = keys.size(); count > 1; count -= count / 2) {
      const std::size_t half = count / 2;
      for (std::size_t index = first; index < end; ++index)
        places[index] +=
            half * static_cast<std::size_t>(keys[places[index] + half] <= wanted[index]);
    }
    for (std::size_t index = first; index < end; ++index) {
      if (keys[places[index]] != wanted[index])
        places[index] = absent;
    }
  }
}

bool saved_table::seems_sorted() const {
  constexpr std::size_t samples = 16;
  const std::size_t stride = keys.size() / samples + 1;
  for (std::size_t place = stride; place < keys.size(); place += stride) {
    if (keys[place - stride] >= keys[place])
      return false;
  }
  return true;
}

}  // namespace troupe::internal
