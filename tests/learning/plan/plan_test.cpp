#include "learning/plan/plan.hpp"

#include <gmock/gmock.h>

#include "tests/learning/plan/layer_chain.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;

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

}  // namespace
}  // namespace troupe::internal
