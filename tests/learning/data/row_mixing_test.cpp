#include "learning/data/row_mixing.hpp"

#include <numeric>
#include <set>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class row_mixing : public text_files {};

/// Row `n` has the labels `n` and `-n`.
class rows_with_two_labels final : public dataset {
 public:
  const std::vector<source>& sources() const override { return sources_; }
  const std::vector<std::uint32_t>& block_rows() const override { return blocks_; }
  std::uint64_t fingerprint() const override { return 0; }
  std::uint64_t resident_bytes() const override { return 0; }
  void require_labels_below(std::int64_t /*classes*/) const override {}

  void read(std::span<const row_location> rows, batch& out) const override {
    out = {.rows = rows.size(), .weights = std::vector<float>(rows.size(), 1), .label_count = 2};
    for (const row_location each : rows) {
      const auto number = static_cast<float>(each.row);
      out.labels.insert(out.labels.end(), {number, -number});
    }
  }

 private:
  std::vector<source> sources_;
  std::vector<std::uint32_t> blocks_{2500};
};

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

TEST_F(row_mixing, keeps_the_labels_of_a_row_together) {
  const batch rows = whole_of(mix_rows(std::make_shared<rows_with_two_labels>(), 1));
  ASSERT_EQ(rows.label_count, 2);
  ASSERT_EQ(rows.labels.size(), 5000);
  std::set<float> numbers;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    ASSERT_EQ(rows.labels[2 * row], -rows.labels[2 * row + 1]);
    numbers.insert(rows.labels[2 * row]);
  }
  EXPECT_EQ(numbers.size(), 2500);
}

}  // namespace
}  // namespace troupe::internal
