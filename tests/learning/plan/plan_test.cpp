#include "learning/plan/plan.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <map>

#include "learning/base/random.hpp"
#include "learning/plan/back_propagation.hpp"
#include "learning/plan/sum_tree.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A chain of layers named a, b, c..., each with parameters of the given sizes.
graph layers_of(const std::vector<std::vector<std::int64_t>>& sizes) {
  graph model;
  for (std::size_t layer = 0; layer < sizes.size(); ++layer) {
    model.layers.push_back({std::string(1, static_cast<char>('a' + layer))});
    for (const std::int64_t size : sizes[layer]) {
      model.layers.back().parameters.push_back(model.parameters.size());
      model.layers.back().uses.push_back({model.parameters.size()});
      model.parameters.push_back({std::to_string(model.parameters.size()), {size}, layer});
    }
  }
  return model;
}

template <class Member>
std::vector<Member> of_slices(const plan& layout, Member slice::*member) {
  std::vector<Member> values;
  for (const slice& part : layout.slices)
    values.push_back(part.*member);
  return values;
}

std::vector<std::size_t> slice_sizes(const plan& layout) {
  std::vector<std::size_t> sizes;
  for (const slice& part : layout.slices)
    sizes.push_back(part.elements.count);
  return sizes;
}

TEST(plan, cuts_600_on_two_groups_of_three_into_six) {
  const plan layout = make_plan(layers_of({{600}}), {1, 3, exchange_kind::servers, 2});
  EXPECT_THAT(slice_sizes(layout), ElementsAre(100, 100, 100, 100, 100, 100));
  EXPECT_THAT(of_slices(layout, &slice::master_group), ElementsAre(0, 0, 0, 1, 1, 1));
  EXPECT_THAT(of_slices(layout, &slice::server), ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST(plan, keeps_small_parameters_whole_and_names_no_fourth_server) {
  const plan layout = make_plan(layers_of({{50}, {50}, {60}}), {1, 3, exchange_kind::servers});
  EXPECT_THAT(slice_sizes(layout), ElementsAre(50, 50, 60));
  EXPECT_THAT(of_slices(layout, &slice::server), ElementsAre(0, 1, 2));
}

TEST(plan, makes_each_ring_segment_a_slice) {
  const plan ten = make_plan(layers_of({{8, 2}}), {4, 4});
  EXPECT_THAT(slice_sizes(ten), ElementsAre(3, 3, 3, 1));
  EXPECT_THAT(of_slices(ten, &slice::server), ElementsAre(0, 1, 2, 3));
  const plan five = make_plan(layers_of({{5}}), {4, 2});
  EXPECT_THAT(slice_sizes(five), ElementsAre(2, 2, 1));
  EXPECT_THAT(of_slices(five, &slice::server), ElementsAre(0, 1, 0));
  EXPECT_EQ(ring_segment(5, 4, 3), (range{5, 0}));
}

void expect_tiling(const graph& model, const plan& layout) {
  std::vector<std::size_t> covered(model.parameters.size());
  std::size_t next_slice = 0;
  std::size_t next_parameter = 0;
  for (std::size_t index = 0; index < layout.buckets.size(); ++index) {
    const bucket& whole = layout.buckets[index];
    ASSERT_EQ(std::exchange(next_slice, whole.slices.end()), whole.slices.first);
    for (const piece& run : whole.pieces)
      ASSERT_EQ(run.parameter, next_parameter++);
    std::size_t filled = 0;
    for (const slice& part :
         std::span{layout.slices}.subspan(whole.slices.first, whole.slices.count)) {
      EXPECT_EQ(part.bucket, index);
      EXPECT_GT(part.elements.count, 0U);
      EXPECT_LT(part.server, layout.settings.servers);
      EXPECT_EQ(part.elements.first, filled);
      for (const piece& run : part.pieces) {
        EXPECT_EQ(part.elements.first + run.offset, filled);
        EXPECT_EQ(std::exchange(covered[run.parameter], run.elements.end()), run.elements.first);
        const holding& place = layout.holdings[run.parameter].at(0);
        EXPECT_EQ(place.bucket, index);
        EXPECT_EQ(place.offset + run.elements.first, filled);
        filled += run.elements.count;
      }
      EXPECT_EQ(part.elements.end(), filled);
    }
    EXPECT_EQ(filled, whole.count);
  }
  EXPECT_EQ(next_slice, layout.slices.size());
  for (std::size_t index = 0; index < covered.size(); ++index)
    EXPECT_EQ(covered[index], element_count(model.parameters[index].dimensions));
}

TEST(plan, slices_tile_buckets_and_pieces_tile_parameters) {
  const graph model = layers_of({{}, {3}, {700'001, 513}, {}, {512, 1}, {65'536, 7}, {}, {9, 2}});
  for (const exchange_kind exchange : {exchange_kind::allreduce, exchange_kind::servers}) {
    for (const std::uint32_t workers : {1, 2, 3, 5, 9}) {
      for (const std::uint32_t servers : {1, 2, 3, 7}) {
        SCOPED_TRACE(fmt::format("{} workers, {} servers", workers, servers));
        const plan layout = make_plan(model, {workers, servers, exchange});
        EXPECT_EQ(layout.buckets.size(), 3U);
        expect_tiling(model, layout);
      }
    }
  }
}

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

TEST(sum_tree, gives_the_same_bits_however_ranks_are_dealt_to_nodes) {
  sums_by_first_rank leaves;
  for (std::uint32_t workers = 1; workers <= 9; ++workers) {
    leaves[workers - 1] = {{workers - 1, 1}, gradient_of(workers - 1)};
    const std::vector<float> expected = sum_by_definition({0, workers});
    // Each bit says whether a rank is on another node than the rank before it. Only neighbours
    // share a subtree, so these are all the dealings that a sum can tell apart.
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

/// Layer a is bucket 0, b has no parameters, and c and d are bucket 1.
class step_operations : public testing::Test {
 protected:
  step_operations() { progress.begin(list); }

  std::vector<std::string> names(const std::vector<std::size_t>& indices) const {
    std::vector<std::string> result;
    result.reserve(indices.size());
    for (const std::size_t index : indices)
      result.push_back(list[index].name);
    return result;
  }

  std::vector<std::string> finish(const std::vector<std::size_t>& indices) {
    for (const std::size_t index : indices)
      progress.finish(index);
    return names(indices);
  }

  const graph model = layers_of({{100, 10}, {}, {70'000}, {10}});
  const plan layout = make_plan(model, {});
  operation_list list = training_operations(model, layout, {layout, 0, {8}});
  operation_tracker progress;
};

TEST_F(step_operations, forward_waits_only_for_its_own_bucket) {
  EXPECT_THAT(names(progress.start_exchanges()), ElementsAre("fetch bucket 0", "fetch bucket 1"));
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("take the batch"));
  EXPECT_THAT(progress.start_compute(), IsEmpty());
  progress.finish(0);
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("forward a", "forward b"));
  EXPECT_THAT(progress.start_compute(), IsEmpty());
  EXPECT_EQ(progress.pending_exchange(), &list[1]);
}

TEST_F(step_operations, a_push_is_ready_before_the_rest_of_backward) {
  finish(progress.start_exchanges());
  const std::vector<std::size_t> first_run = progress.start_compute();
  EXPECT_THAT(progress.start_exchanges(), IsEmpty());
  EXPECT_THAT(finish(first_run),
              ElementsAre("take the batch", "forward a", "forward b", "forward c", "forward d",
                          "loss", "backward d", "backward c"));
  EXPECT_THAT(finish(progress.start_exchanges()), ElementsAre("push bucket 1"));
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("backward b", "backward a"));
  EXPECT_THAT(finish(progress.start_exchanges()), ElementsAre("push bucket 0"));
  EXPECT_FALSE(progress.done());
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("read the next batch"));
  EXPECT_TRUE(progress.done());
  EXPECT_EQ(progress.pending_exchange(), nullptr);
}

TEST_F(step_operations, evaluation_pushes_nothing) {
  list = evaluation_operations(model, layout, {layout, 0, {8}});
  progress.begin(list);
  finish(progress.start_exchanges());
  EXPECT_THAT(finish(progress.start_compute()),
              ElementsAre("take the batch", "forward a", "forward b", "forward c", "forward d",
                          "loss", "read the next batch"));
  EXPECT_TRUE(progress.done());
}

}  // namespace
}  // namespace troupe::internal
