#include "learning/data/scan/ordered_split.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// How many values train, validate and test. The sets must follow each other.
std::array<std::size_t, 3> sizes_of_sets(std::vector<double> values, held_out_shares shares) {
  const ordered_split split(shares, values.size(),
                            [&](const auto& take) { std::ranges::for_each(values, take); });
  std::ranges::sort(values);
  EXPECT_TRUE(std::ranges::is_sorted(values, {}, [&](double each) { return split.part_of(each); }));
  std::array<std::size_t, 3> sizes{};
  for (const double value : values)
    ++sizes.at(static_cast<std::size_t>(split.part_of(value)));
  return sizes;
}

TEST(ordered_split, takes_exact_shares_of_values_of_any_size_and_sign) {
  std::vector<double> wide;
  std::vector<double> close;
  for (int row = 0; row < 1000; ++row) {
    const int place = row * 389 % 1000;
    wide.push_back(std::ldexp(place % 2 == 0 ? 1 : -1, place - 500));
    close.push_back(1.7e15 + place);
  }
  EXPECT_THAT(sizes_of_sets(wide, {0.55, 0.1}), ElementsAre(350, 550, 100));
  EXPECT_THAT(sizes_of_sets(close, {0.07, 0.001}), ElementsAre(929, 70, 1));
  EXPECT_THAT(sizes_of_sets(close, {0.3, 0}), ElementsAre(700, 300, 0));
}

TEST(ordered_split, keeps_equal_values_together_as_near_to_the_share_as_it_can) {
  const std::vector<double> days{1, 1, 1, 2, 2, 2, 2, 3, 3, 3};
  EXPECT_THAT(sizes_of_sets(days, {0, 0.4}), ElementsAre(7, 0, 3));
  EXPECT_THAT(sizes_of_sets(days, {0, 0.6}), ElementsAre(3, 0, 7));
  EXPECT_THAT(sizes_of_sets(days, {0.1, 0.1}), ElementsAre(3, 4, 3));
  EXPECT_THAT(sizes_of_sets(days, {0, 0.99}), ElementsAre(3, 0, 7));
  EXPECT_THAT(sizes_of_sets({-1, -0.0, 0.0, 0.0}, {0, 0.5}), ElementsAre(1, 0, 3));
  EXPECT_THAT(error_from([] {
                sizes_of_sets({1, 1, 2, 2}, {0.25, 0.25});
              }),
              AllOf(HasSubstr("validation set"), HasSubstr("one value")));
  EXPECT_THAT(error_from([&] { sizes_of_sets(days, {0, 0.01}); }), HasSubstr("gets none"));
}

class split_by : public text_files {
 protected:
  /// The rows of minutes [first, end), out of order. `x` is the minute.
  static std::string minutes(int first, int end) {
    std::string rows = "y,x,time\n";
    for (int row = 0; row < end - first; ++row) {
      const int minute = first + row * 37 % (end - first);
      rows += fmt::format("{},{},2024-03-{:02}T{:02}:{:02}:00\n", minute % 2, minute,
                          1 + minute / 1440, minute / 60 % 24, minute % 60);
    }
    return rows;
  }

  const std::string keys = "'format': 'csv', 'label': 'y', 'numeric': 'x', 'split': ";
};

TEST_F(split_by, holds_out_the_latest_rows_and_learns_only_from_the_others) {
  const job_data data = open(minutes(0, 3000) + "1,7,\n",
                             keys +
                                 "{'by': 'time', 'validation': 0.2, 'test': 0.1}, "
                                 "'numeric_transform': 'standardize', 'max_bad_rows': 1");
  const double deviation = std::sqrt((2100.0 * 2100 - 1) / 12);
  const auto expect_minutes = [&](const std::shared_ptr<const dataset>& set, int first, int end) {
    const batch rows = whole_of(set);
    std::vector<long> found;
    for (std::size_t row = 0; row < rows.rows; ++row) {
      if (rows.weights[row] > 0)
        found.push_back(std::lround(rows.sources[0][row] * deviation + 1049.5));
    }
    std::ranges::sort(found);
    ASSERT_EQ(found.size(), end - first);
    for (std::size_t place = 0; place < found.size(); ++place)
      ASSERT_EQ(found[place], first + place);
  };
  expect_minutes(data.train, 0, 2100);
  expect_minutes(data.validation, 2100, 2700);
  expect_minutes(data.test, 2700, 3000);
  ASSERT_EQ(data.train->skipped_rows().size(), 1);
  EXPECT_EQ(data.train->weight(data.train->skipped_rows()), 0);
}

TEST_F(split_by, refuses_a_missing_value_and_a_format_without_columns) {
  EXPECT_THAT(
      error_from([&] { open(minutes(0, 9) + "1,7,\n", keys + "{'by': 'time', 'test': 0.5}"); }),
      AllOf(HasSubstr("line 11"), HasSubstr("time")));
  EXPECT_THAT(error_from([&] { open("1 1:1\n", "'format': 'libsvm', 'split': {'by': 'time'}"); }),
              HasSubstr("data.split.by"));
}

TEST_F(split_by, lets_held_out_rows_train_later_but_not_the_reverse) {
  const std::string tenth = keys + "{'by': 'time', 'test': 0.1}";
  const data_request continued{
      .labels = label_kind::binary,
      .kept_preprocessing = open(minutes(0, 1000), tenth).preprocessing->to_run_json()};
  EXPECT_EQ(open(minutes(500, 1500), tenth, continued).train->rows(), 900);
  EXPECT_THAT(
      error_from([&] { open(minutes(0, 1100), keys + "{'by': 'time', 'test': 0.5}", continued); }),
      HasSubstr("has trained on"));
}

}  // namespace
}  // namespace troupe::internal
