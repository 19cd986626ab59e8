#include "learning/data/scan/negative_sampling.hpp"

#include <algorithm>
#include <numeric>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

class keep_negatives : public text_files {
 protected:
  void SetUp() override {
    for (int row = 0; row < 5000; ++row)
      rows += fmt::format("{},{},{}\n", row % 10 == 0 ? 1 : -1, row, 1 + row % 3);
  }

  std::string rows = "y,x,w\n";
  const std::string keys =
      "'format': 'csv', 'label': 'y', 'numeric': 'x', 'weight': 'w', 'split': {'test': 0.2}";
};

double weight_of_label(const batch& rows, float label) {
  double sum = 0;
  for (std::size_t row = 0; row < rows.rows; ++row)
    sum += rows.labels[row] == label ? rows.weights[row] : 0;
  return sum;
}

TEST_F(keep_negatives, shortens_only_the_training_set_and_keeps_the_weight_of_each_class) {
  const job_data all = open(rows, keys);
  const job_data some = open(rows, keys + ", 'keep_negatives': 0.25");
  EXPECT_EQ(lines_of(some.test), lines_of(all.test));
  EXPECT_EQ(some.preprocessing->to_json(), all.preprocessing->to_json());
  const batch before = whole_of(all.train);
  batch after;
  const double weight = batch_reader(some.train, {5000}, 0, 1).read(0, after);
  EXPECT_EQ(std::ranges::count(after.labels, 1), std::ranges::count(before.labels, 1));
  EXPECT_NEAR(std::ranges::count(after.labels, 0), 900, 100);
  EXPECT_EQ(weight_of_label(after, 1), weight_of_label(before, 1));
  EXPECT_NEAR(weight_of_label(after, 0), weight_of_label(before, 0), 0.01);
  EXPECT_NEAR(weight, std::accumulate(before.weights.begin(), before.weights.end(), 0.0), 0.01);
  EXPECT_TRUE(std::ranges::includes(before.sources[0], after.sources[0]));

  const job_data other = open(rows, keys + ", 'keep_negatives': 0.26");
  EXPECT_NE(other.train->fingerprint(), some.train->fingerprint());
}

TEST_F(keep_negatives, refuses_other_labels_and_a_share_that_keeps_none) {
  const auto refusal_of = [&](const std::string& share, label_kind labels) {
    return error_from([&] { open(rows, keys + ", 'keep_negatives': " + share, {labels}); });
  };
  EXPECT_THAT(refusal_of("0.5", label_kind::classes), HasSubstr("binary_cross_entropy"));
  EXPECT_THAT(refusal_of("0.5", label_kind::number), HasSubstr("binary_cross_entropy"));
  EXPECT_THAT(refusal_of("0", label_kind::binary), HasSubstr("above 0"));
  EXPECT_THAT(refusal_of("1e-12", label_kind::binary), HasSubstr("keeps none"));
}

}  // namespace
}  // namespace troupe::internal
