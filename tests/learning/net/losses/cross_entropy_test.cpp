#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

graph logits_only(std::int64_t classes) {
  return graph_of(R"({"type": "flatten"})", {classes});
}

struct scored_logits {
  head_totals totals;
  std::vector<float> gradient;
};

scored_logits score(const std::vector<float>& logits, const std::vector<float>& labels,
                    const std::vector<float>& weights, double batch_weight = 1) {
  const batch rows{.rows = labels.size(), .labels = labels, .weights = weights};
  scored_logits result{.gradient = std::vector<float>(logits.size(), not_a_number)};
  const graph model = logits_only(std::ssize(logits) / std::ssize(labels));
  result.totals =
      head_scorer(model.heads.at(0), 0).score(logits, rows, batch_weight, result.gradient);
  return result;
}

TEST(cross_entropy, sums_weighted_rows) {
  const head_totals totals = score({0, std::log(3.0F), 0, std::log(3.0F)}, {1, 0}, {2, 0.5}).totals;
  EXPECT_NEAR(totals.loss, -2 * std::log(0.75) - 0.5 * std::log(0.25), 1e-6);
  EXPECT_EQ(sum_for("accuracy", totals), 2);
  EXPECT_EQ(totals.weight, 2.5);
}

TEST(cross_entropy, gradient_matches_finite_differences) {
  std::vector<float> logits = noise(33, "logits");
  const auto run = [&] { return score(logits, {10, 0, 4}, {1, 0.25, 3}, 7); };
  expect_close(run().gradient,
               numerical_gradient(logits, 0x1p-7F, [&] { return run().totals.loss / 7; }), 2e-5);
}

TEST(cross_entropy, only_the_first_of_equal_logits_is_correct) {
  EXPECT_EQ(sum_for("accuracy", score({0, 4, 4}, {1}, {1}).totals), 1);
  EXPECT_EQ(sum_for("accuracy", score({0, 4, 4}, {2}, {1}).totals), 0);
}

TEST(cross_entropy, takes_huge_logits) {
  const scored_logits result = score({1e4, -1e4}, {1}, {1});
  EXPECT_EQ(result.totals.loss, 2e4);
  EXPECT_EQ(result.gradient, (std::vector<float>{1, -1}));
}

TEST(cross_entropy, skips_a_row_of_weight_zero_even_when_all_are) {
  const scored_logits result = score({1, 2}, {-1}, {0}, 0);
  EXPECT_EQ(result.totals.loss, 0);
  EXPECT_EQ(result.gradient, (std::vector<float>{0, 0}));
}

TEST(cross_entropy, refuses_a_label_that_is_no_class) {
  for (const float label : {-1.0F, 2.0F, 0.5F, not_a_number}) {
    EXPECT_THAT(error_from([&] {
                  score({1, 2}, {label}, {1});
                }),
                testing::EndsWith("is not one of the last layer's classes, 0 to 1"));
  }
}

}  // namespace
}  // namespace troupe::internal
