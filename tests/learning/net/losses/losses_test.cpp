#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "learning/net/losses/head_scorer.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

section loss_section(const std::string& name) {
  return section::parse(fmt::format(R"({{"loss": "{}"}})", name), "model");
}

struct scored {
  std::map<std::string, double> metrics;
  std::vector<float> gradient;
  std::vector<ranked_row> ranked;
};

scored score(const std::string& name, const std::vector<float>& output,
             const std::vector<float>& labels, const std::vector<float>& weights) {
  section model = loss_section(name);
  const std::vector<model_head> heads{
      {.loss = make_loss(model, {"last", {std::ssize(output) / std::ssize(labels)}}, {})}};
  const batch rows{.rows = labels.size(), .labels = labels, .weights = weights};
  scored result{.gradient = output};
  head_scorer scorer(heads.front(), 0);
  const loss_totals totals{.heads = {scorer.score(output, rows, 1, result.gradient)}};
  for (const auto& metric : metrics_of(heads, {totals, {{0, "auc", 0.125}}}))
    result.metrics.insert(metric);
  scorer.rank(result.ranked);
  return result;
}

auto near(const std::string& name, double value) {
  return Pair(name, testing::DoubleNear(value, 1e-6));
}

TEST(losses, both_losses_of_two_classes_give_the_same_metrics_and_ranks) {
  const float logit = std::log(3.0F);
  const double loss = -(3 * std::log(0.75) + std::log(0.25)) / 4;
  for (const scored& result :
       {score("binary_cross_entropy", {logit, 9, -logit}, {1, 7, 1}, {3, 0, 1}),
        score("cross_entropy", {0, logit, 9, 9, logit, 0}, {1, 7, 1}, {3, 0, 1})}) {
    EXPECT_THAT(result.metrics, ElementsAre(near("accuracy", 0.75), near("auc", 0.125),
                                            near("log_loss", loss), near("loss", loss),
                                            near("mean_label", 1), near("mean_prediction", 0.625)));
    ASSERT_EQ(result.ranked.size(), 2U);
    EXPECT_FLOAT_EQ(result.ranked[1].prediction, 0.25);
    EXPECT_EQ(result.ranked[0].weight, 3);
  }
}

TEST(losses, binary_takes_huge_logits_and_soft_labels) {
  const scored huge = score("binary_cross_entropy", {1e4, -1e4}, {0, 0.25}, {1, 1});
  EXPECT_EQ(huge.metrics.at("loss"), 6250);
  EXPECT_EQ(huge.metrics.at("accuracy"), 0.375);
  EXPECT_THAT(huge.gradient, ElementsAre(1, -0.25));
  EXPECT_THAT(error_from([] { score("binary_cross_entropy", {0}, {-1}, {1}); }),
              HasSubstr("from 0 to 1, not -1"));
}

TEST(losses, other_losses_rank_nothing) {
  const scored numbers = score("mse", {1, 5}, {3, 4}, {1, 3});
  EXPECT_THAT(numbers.metrics,
              ElementsAre(near("loss", 1.75), near("mean_label", 3.75), near("mean_prediction", 4),
                          near("rmse", std::sqrt(1.75))));
  const scored three = score("cross_entropy", {0, 0, 0}, {0}, {1});
  EXPECT_THAT(three.metrics, ElementsAre(near("accuracy", 1), near("log_loss", std::log(3)),
                                         near("loss", std::log(3))));
  EXPECT_EQ(numbers.ranked.size() + three.ranked.size(), 0U);
  EXPECT_EQ(labels_of(loss_section("mse")), label_kind::number);
  EXPECT_EQ(labels_of(loss_section("binary_cross_entropy")), label_kind::binary);
}

}  // namespace
}  // namespace troupe::internal
