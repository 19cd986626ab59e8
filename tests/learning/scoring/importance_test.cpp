#include "learning/scoring/importance.hpp"

#include <gmock/gmock.h>

#include <map>

#include "learning/scoring/evaluation.hpp"
#include "learning/scoring/row_sample.hpp"
#include "tests/support/small_models.hpp"

namespace troupe::internal {
namespace {

/// Each feature's cost in loss, in the order in which they are listed.
named_metrics loss_costs_of(const test_model& model, const std::string& rows) {
  const scratch_folder folder;
  const saved_model saved(model.write(folder / "model.safetensors"));
  const file_evaluation result =
      evaluate(saved, {folder.write("rows", rows)}, {}, {}, {.measures_importance = true});
  named_metrics costs;
  for (const feature_importance& each : result.importance)
    costs.emplace_back(each.feature, value_of(each.costs, "loss").value());
  return costs;
}

auto costs_about(const std::string& feature, double cost) {
  return testing::Pair(feature, testing::DoubleNear(cost, cost / 10));
}

TEST(importance, of_a_term_of_an_exact_sum_is_twice_its_variance_though_the_file_is_sorted) {
  std::string rows = "x,city,shop,y\n";
  for (int row = 0; row < 2400; ++row) {
    const int x = row % 2;
    const bool in_oslo = row % 4 < 2;
    const bool in_a = row < 1200;
    rows += fmt::format("{},{},{},{}\n", x, in_oslo ? "Oslo" : "Rome", in_a ? "A" : "B",
                        2 * x + (in_oslo ? 1 : 0) + (in_a ? 4 : 0));
  }
  EXPECT_THAT(
      loss_costs_of(shop_model("mse"), rows),
      testing::ElementsAre(costs_about("shop", 8), costs_about("x", 2), costs_about("city", 0.5)));
}

TEST(importance, moves_whole_fields_of_any_length_and_needs_fields) {
  std::string rows;
  for (int row = 0; row < 500; ++row)
    rows += "4 1:1:1 0:2:1 1:3:1\n0 0:4:1\n";
  EXPECT_THAT(loss_costs_of(odd_index_model("libffm"), rows),
              testing::ElementsAre(costs_about("1", 8), testing::Pair("0", 0)));
  EXPECT_THAT(error_from([] { loss_costs_of(odd_index_model("libsvm"), "1 1:1\n"); }),
              testing::HasSubstr("libsvm data, which has neither"));
}

/// Of 6,000 rows whose labels are their numbers, and of which every third has no weight.
batch sample_of_groups(std::uint64_t group_count) {
  batch rows{.rows = 6000};
  for (std::uint64_t row = 0; row < rows.rows; ++row) {
    rows.labels.push_back(static_cast<float>(row));
    rows.weights.push_back(row % 3 == 0 ? 0 : 1);
    rows.groups.push_back(1 + row % group_count);
  }
  row_sample sample(1000);
  sample.add(rows);
  return sample.rows();
}

TEST(row_sample, is_even_and_keeps_groups_whole_unless_they_are_few) {
  for (const std::uint64_t group_count : {2, 1000}) {
    const batch sample = sample_of_groups(group_count);
    EXPECT_THAT(sample.rows, testing::AllOf(testing::Gt(700U), testing::Le(1000U)));
    const auto early = std::ranges::count_if(sample.labels, [](float row) { return row < 3000; });
    EXPECT_NEAR(static_cast<double>(early) / static_cast<double>(sample.rows), 0.5, 0.06);
    std::map<std::uint64_t, int> sizes;
    for (const std::uint64_t group : sample.groups)
      ++sizes[group];
    if (group_count == 2)
      EXPECT_EQ(sizes.size(), 2U);
    else
      EXPECT_THAT(sizes, testing::Each(testing::Pair(testing::_, 4)));
  }
}

}  // namespace
}  // namespace troupe::internal
