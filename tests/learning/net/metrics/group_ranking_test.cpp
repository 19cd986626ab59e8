#include "learning/net/metrics/group_ranking.hpp"

#include <gmock/gmock.h>

#include <array>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "learning/base/shuffle.hpp"

namespace troupe::internal {
namespace {

std::map<std::string, double> grouped_metrics_of(std::span<const ranked_row> rows,
                                                 std::uint32_t head = 0,
                                                 group_ranking ranking = {}) {
  ranking.add(rows);
  std::map<std::string, double> found;
  for (const ranked_metric& metric : ranking.metrics(std::array{1U, 3U, 50U})) {
    if (metric.head == head)
      found[metric.name] = metric.value;
  }
  return found;
}

TEST(grouped_metrics, equal_scikit_learns_for_each_head_in_any_order_and_through_the_file) {
  const auto cases = nlohmann::json::parse(
      std::ifstream(TROUPE_SOURCE_DIR "/tests/learning/net/metrics/expected.json"));
  ASSERT_EQ(cases.size(), 3U);
  std::vector<ranked_row> rows;
  for (std::uint32_t head = 0; head < cases.size(); ++head) {
    const nlohmann::json& given = cases[head];
    // These keys put several groups in each of a few buckets.
    for (std::size_t row = 0; row < given["groups"].size(); ++row) {
      rows.push_back({given["scores"][row], given["labels"][row], given["weights"][row], head,
                      given["groups"][row].get<std::uint64_t>() * 64});
    }
  }
  std::vector<ranked_row> shuffled = rows;
  shuffle(shuffled, random_stream(1, "rows"));
  for (std::uint32_t head = 0; head < cases.size(); ++head) {
    const auto found = grouped_metrics_of(rows, head);
    for (const auto& metric : cases[head]["metrics"].items())
      EXPECT_NEAR(found.at(metric.key()), metric.value().get<double>(), 1e-12) << metric.key();
    EXPECT_EQ(grouped_metrics_of(shuffled, head, group_ranking(7)), found);
  }
}

TEST(grouped_metrics, are_defined_for_groups_of_one_class_and_rows_in_none) {
  const std::vector<ranked_row> rows{
      {0.5, 1, 1, 0, 7}, {0.5, 0, 1, 0, 8}, {0.25, 0, 1, 0, 8}, {0.5, 0, 1}, {0.25, 1, 1}};
  const auto found = grouped_metrics_of(rows);
  EXPECT_FALSE(found.contains("group_auc"));
  EXPECT_THAT(found,
              testing::AllOf(testing::SizeIs(6), testing::Each(testing::Pair(testing::_, 0.5))));
  EXPECT_THAT(grouped_metrics_of(std::span(rows).last(2)), testing::IsEmpty());
}

}  // namespace
}  // namespace troupe::internal
