#include "learning/plan/sum_tree.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/rounding.hpp"

namespace troupe::internal {
namespace {

/// Sums go block by block, so that the partial ones stay in the first-level cache.
constexpr std::size_t block_size = 1024;

range left_half(range tree) {
  return {tree.first, std::bit_ceil(tree.count) / 2};
}

range right_half(range tree) {
  const range left = left_half(tree);
  return {left.end(), tree.count - left.count};
}

void collect_subtrees(std::span<const std::uint32_t> ranks, range tree, std::vector<range>& out) {
  const auto first = std::lower_bound(ranks.begin(), ranks.end(), tree.first);
  const auto held =
      static_cast<std::size_t>(std::lower_bound(first, ranks.end(), tree.end()) - first);
  if (held == tree.count) {
    out.push_back(tree);
  } else if (held > 0) {
    collect_subtrees(ranks, left_half(tree), out);
    collect_subtrees(ranks, right_half(tree), out);
  }
}

/// Returns the block's sum, which is in `room` unless one part already is that sum.
template <class Element>
std::span<const Element> sum_block(std::span<const partial_sum_of<Element>> parts,
                                   std::size_t offset, std::span<Element> room) {
  if (parts.size() == 1)
    return parts.front().values.subspan(offset, room.size());
  // The smallest subtree over all parts divides at the highest bit in which their ranks differ.
  const std::size_t dividing_bit =
      std::bit_floor(parts.front().ranks.first ^ parts.back().ranks.first);
  const auto right = std::partition_point(parts.begin(), parts.end(), [&](const auto& part) {
    return (part.ranks.first & dividing_bit) == 0;
  });
  std::array<Element, block_size> spare;
  add(sum_block<Element>({parts.begin(), right}, offset, room),
      sum_block<Element>({right, parts.end()}, offset, std::span{spare}.first(room.size())), room);
  return room;
}

template <class Element>
void sum_blocks(std::span<const partial_sum_of<Element>> parts, std::span<Element> out) {
  if (parts.size() == 1) {
    std::copy(parts.front().values.begin(), parts.front().values.end(), out.begin());
    return;
  }
  for (std::size_t offset = 0; offset < out.size(); offset += block_size)
    sum_block(parts, offset, out.subspan(offset, std::min(block_size, out.size() - offset)));
}

}  // namespace

bool is_subtree(range ranks, std::uint32_t workers) {
  range tree{0, workers};
  while (tree.count > ranks.count && tree.count > 1)
    tree = ranks.first < right_half(tree).first ? left_half(tree) : right_half(tree);
  return tree == ranks;
}

std::vector<range> whole_subtrees(std::span<const std::uint32_t> ranks, std::uint32_t workers) {
  std::vector<range> subtrees;
  collect_subtrees(ranks, {0, workers}, subtrees);
  return subtrees;
}

void sum_along_tree(std::span<const partial_sum> parts, std::span<float> out) {
  sum_blocks(parts, out);
}

void sum_along_tree(std::span<const partial_sum_of<troupe::bfloat16>> parts,
                    std::span<troupe::bfloat16> out) {
  sum_blocks(parts, out);
}

}  // namespace troupe::internal
