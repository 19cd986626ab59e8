#include "learning/data/row_split.hpp"

#include <algorithm>
#include <numeric>

#include "tests/support/all_rows.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

/// A row's label is its number. Every seventh row is skipped, and the others weigh 2.
class rows_to_split final : public dataset {
 public:
  const std::vector<source>& sources() const override { return sources_; }
  const std::vector<std::uint32_t>& block_rows() const override { return block_rows_; }
  std::uint64_t fingerprint() const override { return 1; }
  std::uint64_t resident_bytes() const override { return 0; }
  void require_labels_below(std::int64_t) const override {}
  std::uint32_t window_rows() const override { return 1000; }

  void read(std::span<const row_location> rows, batch& out) const override {
    out.clear(0);
    for (const row_location row : rows)
      out.labels.push_back(static_cast<float>(number_of(row)));
  }

  double weight(std::span<const row_location> rows) const override {
    return 2.0 * static_cast<double>(std::ranges::count_if(
                     rows, [&](row_location row) { return number_of(row) % 7 != 0; }));
  }

  std::vector<row_location> skipped_rows() const override {
    std::vector<row_location> skipped;
    for (row_location at; at.block < block_rows_.size(); ++at.block) {
      for (at.row = 0; at.row < block_rows_[at.block]; ++at.row) {
        if (number_of(at) % 7 == 0)
          skipped.push_back(at);
      }
    }
    return skipped;
  }

 private:
  std::uint32_t number_of(row_location row) const {
    return std::accumulate(block_rows_.begin(), block_rows_.begin() + row.block, row.row);
  }

  std::vector<source> sources_;
  std::vector<std::uint32_t> block_rows_{1000, 1, 0, 63, 2, 2134};
};

row_split split_of(const std::string& shares, std::uint64_t seed = 0) {
  section data = section::parse(R"({"split": {)" + shares + "}}", "data");
  return {data, seed};
}

job_data split_rows(const row_split& split) {
  job_data data{.train = std::make_shared<rows_to_split>()};
  split.apply(data);
  return data;
}

void expect_part(const row_split& split, data_part part, const std::shared_ptr<const dataset>& set,
                 double share) {
  std::vector<float> numbers;
  std::vector<float> skipped;
  for (std::uint32_t row = 0; row < 3200; ++row) {
    if (split.part_of(row) != part)
      continue;
    numbers.push_back(static_cast<float>(row));
    if (row % 7 == 0)
      skipped.push_back(static_cast<float>(row));
  }
  EXPECT_NEAR(numbers.size(), share * 3200, 1);
  EXPECT_NEAR(set->window_rows(), share * 1000, 1.5);
  batch rows;
  EXPECT_EQ(batch_reader(set, {3200}, 0, 1).read(0, rows), 2 * (numbers.size() - skipped.size()));
  EXPECT_EQ(rows.labels, numbers);
  set->read(set->skipped_rows(), rows);
  EXPECT_EQ(rows.labels, skipped);
}

TEST(row_split, gives_each_set_its_share_in_file_order) {
  for (const auto& [validation, test] : {std::pair{0.1, 0.2}, {0.003, 0.5}, {0.497, 0.497}}) {
    const row_split split =
        split_of(fmt::format(R"("validation": {}, "test": {})", validation, test));
    const job_data data = split_rows(split);
    expect_part(split, data_part::train, data.train, 1 - validation - test);
    expect_part(split, data_part::validation, data.validation, validation);
    expect_part(split, data_part::test, data.test, test);
  }
}

TEST(row_split, holds_out_rows_independently_of_their_place_and_neighbours) {
  const row_split split = split_of(R"("test": 0.25)");
  const auto held = [&](std::uint64_t row) { return split.part_of(row) == data_part::test; };
  for (const std::uint64_t offset : {1, 2, 8, 32, 63}) {
    int alone = 0;
    int together = 0;
    for (std::uint64_t group = 0; group < 4000; ++group) {
      const std::uint64_t row = (std::uint64_t{1} << 40U) + group * 64;
      alone += held(row + offset) ? 1 : 0;
      together += held(row) && held(row + offset) ? 1 : 0;
    }
    EXPECT_NEAR(alone, 1000, 110) << offset;
    EXPECT_NEAR(together, 240, 90) << offset;
  }
}

TEST(row_split, has_a_fingerprint_for_each_seed_share_and_set) {
  const job_data data = split_rows(split_of(R"("test": 0.5)"));
  const job_data reseeded = split_rows(split_of(R"("test": 0.5)", 1));
  EXPECT_NE(all_rows(data.test).labels, all_rows(reseeded.test).labels);
  EXPECT_EQ(split_rows(split_of("")).train->fingerprint(), 1U);
  EXPECT_THAT(data.train->fingerprint(),
              testing::Not(testing::AnyOf(
                  1U, data.test->fingerprint(), reseeded.train->fingerprint(),
                  split_rows(split_of(R"("test": 0.4)")).train->fingerprint(),
                  split_rows(split_of(R"("validation": 0.5)")).train->fingerprint())));
}

TEST(row_split, refuses_shares_that_leave_a_set_empty) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("validation": 0.5, "test": 0.5)", "no rows to train on"},
      {R"("test": -0.1)", "data.split.test"},
      {R"("tset": 0.1)", "unknown key"},
      {R"("test": 1e-30)", "the test set gets none of the 3200 rows"},
      {R"("test": 0.99999999999)", "the training set gets none"}};
  for (const auto& each : cases)
    EXPECT_THAT(error_from([&] { split_rows(split_of(each.first)); }), HasSubstr(each.second));
}

}  // namespace
}  // namespace troupe::internal
