#include "learning/plan/buckets.hpp"

#include <gmock/gmock.h>

#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {
namespace {

/// On rows of 512. `options` are further keys of the second layer.
graph three_linear_layers(const std::string& options = "") {
  return graph_of(R"({"name": "a", "type": "linear", "units": 512},
                     {"type": "linear", "units": 512)" +
                      options + R"(}, {"type": "linear", "units": 4})",
                  {512});
}

std::vector<bool> factored_buckets(const graph& model, const plan_settings& settings) {
  std::vector<bool> factored;
  for (const bucket& whole : make_plan(model, settings).buckets)
    factored.push_back(whole.factored.has_value());
  return factored;
}

TEST(buckets, a_large_layer_is_factored_while_its_factors_are_no_larger_than_its_weight) {
  const graph model = three_linear_layers();
  EXPECT_THAT(factored_buckets(model, {.factor_rows = 1}), testing::ElementsAre(true, true, false));
  EXPECT_THAT(factored_buckets(model, {.factor_rows = 256}),
              testing::ElementsAre(true, true, false));
  EXPECT_THAT(factored_buckets(model, {.factor_rows = 257}), testing::ElementsAre(false, false));
}

TEST(buckets, factors_are_not_chosen_where_they_do_not_suit) {
  const graph model = three_linear_layers();
  const auto none = testing::Each(false);
  EXPECT_THAT(factored_buckets(model, {}), none);
  EXPECT_THAT(factored_buckets(model, {.exchange = exchange_kind::servers, .factor_rows = 8}),
              none);
  EXPECT_THAT(factored_buckets(model, {.wire_precision = precision::bfloat16, .factor_rows = 8}),
              none);
  EXPECT_THAT(factored_buckets(
                  three_linear_layers(R"(, "parameters": {"weight": {"share_from": "a.weight"}})"),
                  {.factor_rows = 8}),
              none);
  EXPECT_THAT(factored_buckets(three_linear_layers(R"(, "mesh": {"ids": [0]})"),
                               {.workers = 2, .factor_rows = 8}),
              none);
  EXPECT_THAT(factored_buckets(three_linear_layers(R"(, "phases": ["test"])"), {.factor_rows = 8}),
              testing::ElementsAre(true, false));
}

TEST(buckets, factored_slices_are_whole_rows_whatever_the_count_of_servers) {
  for (const std::uint32_t servers : {1, 2, 3, 5}) {
    const plan layout = make_plan(three_linear_layers(R"(, "bias": false)"),
                                  {.workers = 3, .servers = servers, .factor_rows = 8});
    std::vector<std::size_t> sizes;
    for (const slice& part : layout.slices)
      sizes.push_back(part.elements.count);
    EXPECT_THAT(sizes, testing::ElementsAre(171 * 512, 171 * 512, 170 * 512 + 512, 171 * 512,
                                            171 * 512, 170 * 512, 4 * 512 + 4));
    EXPECT_EQ(servers_of(layout, 0).size(), std::min(servers, 3U));
  }
}

TEST(buckets, the_ring_is_for_over_two_workers_that_push_no_factors) {
  const graph model = three_linear_layers();
  EXPECT_TRUE(make_plan(model, {.workers = 3}).uses_ring);
  EXPECT_FALSE(make_plan(model, {.workers = 2}).uses_ring);
  EXPECT_FALSE(make_plan(model, {.workers = 3, .factor_rows = 8}).uses_ring);
  EXPECT_FALSE(make_plan(model, {.workers = 3, .exchange = exchange_kind::servers}).uses_ring);
}

}  // namespace
}  // namespace troupe::internal
