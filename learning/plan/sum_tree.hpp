#pragma once

// Gradients are added along one fixed binary tree over worker ranks. A subtree is a range of
// ranks; its left half is the largest power of two below its size. Whoever holds all the leaves of
// a subtree may add them early, and the total keeps the same bits.

#include <cstdint>
#include <span>
#include <troupe/elements.hpp>
#include <vector>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// The sum of the gradients of a whole subtree of ranks.
template <class Element>
struct partial_sum_of {
  range ranks;
  std::span<const Element> values;
};

using partial_sum = partial_sum_of<float>;

/// Whether `ranks` is a subtree of the tree over `workers` ranks.
bool is_subtree(range ranks, std::uint32_t workers);

/// The fewest subtrees that hold exactly `ranks`, which are ascending.
std::vector<range> whole_subtrees(std::span<const std::uint32_t> ranks, std::uint32_t workers);

/// Adds `parts`, which are disjoint subtrees in rank order. There is at least one.
void sum_along_tree(std::span<const partial_sum> parts, std::span<float> out);

/// Rounds at every fork of the tree, so it does not matter which subtrees were added beforehand.
void sum_along_tree(std::span<const partial_sum_of<troupe::bfloat16>> parts,
                    std::span<troupe::bfloat16> out);

}  // namespace troupe::internal
