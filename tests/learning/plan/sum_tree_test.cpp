#include "learning/plan/sum_tree.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <map>

#include "learning/base/random.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;

/// Longer than one block of the sum, and of such mixed magnitudes that order matters.
std::vector<float> gradient_of(std::size_t rank) {
  const random_stream random = random_stream(1, "gradient").branch(rank);
  std::vector<float> values(1100);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] =
        std::ldexp(random.uniform(index) - 0.5F, static_cast<int>(random.below(~index, 9)));
  return values;
}

std::vector<float> plus(std::vector<float> left, const std::vector<float>& right) {
  std::transform(left.begin(), left.end(), right.begin(), left.begin(), std::plus<>{});
  return left;
}

std::vector<float> sum_by_definition(range ranks) {
  if (ranks.count == 1)
    return gradient_of(ranks.first);
  const std::size_t left = std::bit_floor(ranks.count - 1);
  return plus(sum_by_definition({ranks.first, left}),
              sum_by_definition({ranks.first + left, ranks.count - left}));
}

using sums_by_first_rank = std::map<std::size_t, std::pair<range, std::vector<float>>>;

std::vector<float> add_up(const sums_by_first_rank& sums) {
  std::vector<partial_sum> parts;
  for (const auto& entry : sums)
    parts.push_back({entry.second.first, entry.second.second});
  std::vector<float> total(parts.front().values.size());
  sum_along_tree(parts, total);
  return total;
}

TEST(sum_tree, gives_the_same_bits_however_ranks_are_placed_on_nodes) {
  sums_by_first_rank leaves;
  for (std::uint32_t workers = 1; workers <= 9; ++workers) {
    leaves[workers - 1] = {{workers - 1, 1}, gradient_of(workers - 1)};
    const std::vector<float> expected = sum_by_definition({0, workers});
    // Each bit says whether a rank is on another node than the rank before it. Only neighbours
    // share a subtree, so these are all the placements that a sum can tell apart.
    for (std::uint32_t cuts = 0; cuts < 1U << (workers - 1); ++cuts) {
      std::vector<std::vector<std::uint32_t>> nodes(2);
      for (std::uint32_t rank = 0; rank < workers; ++rank)
        nodes[std::popcount(cuts & ((1U << rank) - 1)) % 2].push_back(rank);
      sums_by_first_rank shares;
      for (const auto& ranks : nodes) {
        for (const range subtree : whole_subtrees(ranks, workers)) {
          ASSERT_TRUE(is_subtree(subtree, workers));
          shares[subtree.first] = {
              subtree, add_up({leaves.find(subtree.first), leaves.find(subtree.end())})};
        }
      }
      ASSERT_EQ(add_up(shares), expected) << workers << " workers, cuts " << cuts;
    }
  }
}

TEST(sum_tree, differs_from_a_running_sum) {
  EXPECT_NE(sum_by_definition({0, 4}), plus(sum_by_definition({0, 3}), gradient_of(3)));
}

TEST(sum_tree, skips_absent_ranks) {
  sums_by_first_rank present;
  for (const std::size_t rank : {0, 2, 3, 6})
    present[rank] = {{rank, 1}, gradient_of(rank)};
  EXPECT_EQ(add_up(present), plus(plus(gradient_of(0), sum_by_definition({2, 2})), gradient_of(6)));
}

TEST(sum_tree, knows_its_subtrees) {
  for (const range ranks : {range{0, 7}, {0, 4}, {4, 3}, {4, 2}, {6, 1}})
    EXPECT_TRUE(is_subtree(ranks, 7)) << ranks.first << '+' << ranks.count;
  for (const range ranks : {range{0, 0}, {0, 3}, {1, 2}, {0, 8}, {6, 2}, {7, 1}})
    EXPECT_FALSE(is_subtree(ranks, 7)) << ranks.first << '+' << ranks.count;
  const std::vector<std::uint32_t> ranks{1, 2, 3, 4, 5, 6};
  EXPECT_THAT(whole_subtrees(ranks, 7), ElementsAre(range{1, 1}, range{2, 2}, range{4, 3}));
}

}  // namespace
}  // namespace troupe::internal
