#pragma once

#include <algorithm>
#include <cstddef>

namespace troupe::internal {

/// The elements [first, first + count).
struct range {
  std::size_t first = 0;
  std::size_t count = 0;

  std::size_t end() const { return first + count; }
  bool operator==(const range&) const = default;
};

/// Run `part` of `count` elements cut into `parts` near-equal runs, the longer ones first.
inline range even_part(std::size_t count, std::size_t parts, std::size_t part) {
  const std::size_t longer = count % parts;
  return {part * (count / parts) + std::min(part, longer), count / parts + (part < longer ? 1 : 0)};
}

/// The segment that `rank` owns on a ring: four ranks split 10 as 3, 3, 3, 1.
inline range ring_segment(std::size_t count, std::size_t ranks, std::size_t rank) {
  const std::size_t each = (count + ranks - 1) / ranks;
  const std::size_t first = std::min(rank * each, count);
  return {first, std::min(each, count - first)};
}

/// The elements in both ranges. Its count is 0 if there are none.
inline range overlap(range left, range right) {
  const std::size_t first = std::max(left.first, right.first);
  return {first, std::max(first, std::min(left.end(), right.end())) - first};
}

}  // namespace troupe::internal
