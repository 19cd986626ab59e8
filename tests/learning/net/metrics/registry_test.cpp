#include <gmock/gmock.h>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

TEST(metric_types, each_has_a_name_of_its_own_and_one_way_to_its_value) {
  for (const metric_type& type : metric_types()) {
    SCOPED_TRACE(type.name);
    EXPECT_EQ(find_metric(type.name), &type);
    EXPECT_NE(type.applies, nullptr);
    EXPECT_EQ((type.sum != nullptr) + (type.from_loss != nullptr) + (type.from_ranking != nullptr) +
                  (type.from_group != nullptr),
              1);
  }
}

TEST(metric_types, say_what_is_a_headline_and_what_can_stop_a_run) {
  EXPECT_EQ(headline_metrics(
                {{"loss", 1}, {"log_loss", 2}, {"rows", 3}, {"tasks.a.auc", 4}, {"mean_label", 5}}),
            (named_metrics{{"loss", 1}, {"tasks.a.auc", 4}}));
  EXPECT_THAT(early_stopping_metrics(), testing::Contains("auc"));
  EXPECT_THAT(early_stopping_metrics(), testing::Not(testing::Contains("mean_label")));
}

TEST(metric_types, are_found_with_a_task_and_a_cutoff) {
  EXPECT_EQ(find_metric("tasks.a@b.ndcg@5")->name, "ndcg");
  EXPECT_EQ(cutoff_in("tasks.a@b.ndcg@5"), 5U);
  for (const char* name : {"ndcg", "ndcg@", "ndcg@0", "ndcg@-1", "ndcg@5x", "ndcg@99999999999"})
    EXPECT_EQ(cutoff_in(name), std::nullopt) << name;
}

TEST(loss_totals, add_by_head_and_metric_and_may_start_empty) {
  const loss_totals part{1, 2, 3, {{4, 5, {6, 7}}, {8, 9}}};
  loss_totals sum;
  sum += part;
  sum += loss_totals{.rows = 1};
  sum += part;
  EXPECT_THAT((std::vector{sum.loss, sum.weight, sum.rows}), testing::ElementsAre(2, 4, 7));
  ASSERT_EQ(sum.heads.size(), 2U);
  EXPECT_THAT(sum.heads[0].sums, testing::ElementsAre(12, 14));
  EXPECT_EQ(sum.heads[1].loss, 16);
  EXPECT_EQ(sum.heads[1].weight, 18);
}

}  // namespace
}  // namespace troupe::internal
