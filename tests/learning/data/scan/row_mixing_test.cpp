#include "learning/data/scan/row_mixing.hpp"

#include <numeric>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class row_mixing : public text_files {};

TEST_F(row_mixing, a_sorted_set_is_mixed_and_keeps_all_its_rows) {
  constexpr int count = 150'000;
  constexpr int positives = 600;
  std::string rows = "y,x,w\nbad,0,1\n";
  for (int row = 0; row < count; ++row)
    rows += fmt::format("{:d},{},{}\n", row < positives, row, 1 + row % 2);
  const std::string keys =
      "'format': 'csv', 'label': 'y', 'numeric': 'x', "
      "'numeric_transform': 'none', 'weight': 'w', 'max_bad_rows': 1";
  const job_data data = open(rows, keys, {.labels = label_kind::binary, .shuffles = true});
  ASSERT_EQ(data.train->skipped_rows().size(), 1);
  EXPECT_EQ(data.train->weight(data.train->skipped_rows()), 0);

  batch_reader reader(data.train, {count / 10, true, 1}, 0, 1);
  std::vector<float> weights(count);
  batch some;
  for (std::uint64_t number = 0; number <= 10; ++number) {
    const double weight = reader.read(number, some);
    EXPECT_EQ(weight, std::accumulate(some.weights.begin(), some.weights.end(), 0.0));
    for (std::size_t row = 0; row < some.rows; ++row)
      weights.at(static_cast<std::size_t>(some.sources[0][row])) += some.weights[row];
    // A full shuffle gives 60, give or take 7.
    if (number < 10) {
      EXPECT_NEAR(std::ranges::count(some.labels, 1), positives / 10.0, 30) << number;
    }
  }
  for (int row = 0; row < count; ++row)
    ASSERT_EQ(weights[row], 1 + row % 2) << row;
  EXPECT_THAT(open(rows, keys).notes, Not(Contains(HasSubstr("shuffled copy"))));
}

TEST_F(row_mixing, keeps_all_that_a_row_of_a_sampled_set_has_together) {
  std::string rows = "y,x,k\n";
  for (int row = 0; row < 70'000; ++row)
    rows += fmt::format("{:d},{},k{}\n", row < 500, row, row % 100);
  const std::string keys =
      "'format': 'csv', 'label': 'y', 'numeric': 'x', 'numeric_transform': 'none', "
      "'categorical': 'k', 'split': {'test': 0.1}, 'keep_negatives': 0.05";
  auto mixed = lines_of(open(rows, keys, {.labels = label_kind::binary, .shuffles = true}).train);
  auto plain = lines_of(open(rows, keys).train);
  EXPECT_NE(mixed, plain);
  std::ranges::sort(mixed);
  std::ranges::sort(plain);
  EXPECT_EQ(mixed, plain);
}

}  // namespace
}  // namespace troupe::internal
