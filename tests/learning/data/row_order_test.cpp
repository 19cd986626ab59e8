#include "learning/data/row_order.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// Rows as `block * 10'000 + row`, so that file order is ascending.
std::vector<std::uint32_t> rows_at(row_order& order, std::uint64_t epoch, std::uint64_t first,
                                   std::size_t count) {
  std::vector<row_location> locations(count);
  order.locate(epoch, first, locations);
  std::vector<std::uint32_t> rows(count);
  std::ranges::transform(locations, rows.begin(),
                         [](row_location each) { return each.block * 10'000 + each.row; });
  return rows;
}

std::vector<std::uint32_t> epoch_of(row_order order, std::uint64_t epoch) {
  return rows_at(order, epoch, 0, order.rows());
}

std::size_t blocks_among(const std::vector<std::uint32_t>& rows) {
  std::set<std::uint32_t> blocks;
  for (const std::uint32_t row : rows)
    blocks.insert(row / 10'000);
  return blocks.size();
}

std::vector<std::uint32_t> uneven_blocks() {
  return {0, 1000, 7, 0, 0, 1, 64, 0};
}

TEST(row_order, is_file_order_without_a_seed) {
  for (const std::uint64_t epoch : {0U, 3U}) {
    EXPECT_THAT(epoch_of({{0, 2, 0, 0, 3, 0}, std::nullopt, 2}, epoch),
                testing::ElementsAre(10'000, 10'001, 40'000, 40'001, 40'002));
  }
}

TEST(row_order, makes_each_epoch_another_permutation) {
  const auto file_order = epoch_of({uneven_blocks(), std::nullopt, default_window_rows}, 0);
  ASSERT_EQ(file_order.size(), 1072U);
  std::set<std::vector<std::uint32_t>> seen{file_order};
  for (const std::uint32_t window_rows : {5U, 536U, 1071U, default_window_rows}) {
    for (std::uint64_t trial = 0; trial < 9; ++trial) {
      auto rows = epoch_of({uneven_blocks(), trial / 3, window_rows}, trial % 3);
      EXPECT_TRUE(seen.insert(rows).second);
      std::ranges::sort(rows);
      EXPECT_EQ(rows, file_order);
    }
  }
}

TEST(row_order, does_not_depend_on_the_order_of_calls) {
  row_order order(uneven_blocks(), 5, 50);
  const std::vector epochs{epoch_of(order, 0), epoch_of(order, 1)};
  for (std::size_t call = 0; call < 100; ++call) {
    const std::size_t first = call * 389 % 1000;
    const auto expected = std::span{epochs[call / 3 % 2]}.subspan(first, call % 73);
    EXPECT_THAT(rows_at(order, call / 3 % 2, first, expected.size()),
                testing::ElementsAreArray(expected.begin(), expected.end()));
  }
}

TEST(row_order, draws_a_window_from_few_blocks) {
  row_order order(std::vector<std::uint32_t>(100, 10), 1, 40);
  for (std::uint64_t first = 0; first < 1000; first += 40)
    EXPECT_EQ(blocks_among(rows_at(order, 0, first, 40)), 4U);
  EXPECT_GT(std::ranges::max(rows_at(order, 0, 0, 40)), 40'000U);
}

TEST(row_order, mixes_all_blocks_of_a_set_that_fits_the_window) {
  row_order order(std::vector<std::uint32_t>(64, 1024), 1, default_window_rows);
  EXPECT_EQ(blocks_among(rows_at(order, 0, 0, 1024)), 64U);
}

TEST(row_order, gives_every_permutation_the_same_chance) {
  std::map<std::vector<std::uint32_t>, int> counts;
  for (std::uint64_t epoch = 0; epoch < 6000; ++epoch)
    ++counts[epoch_of({{3}, 1, default_window_rows}, epoch)];
  EXPECT_EQ(counts.size(), 6U);
  for (const auto& [rows, count] : counts)
    EXPECT_NEAR(count, 1000, 100);
}

TEST(row_order, reaches_the_end_of_more_rows_than_memory_holds) {
  row_order order(std::vector<std::uint32_t>(1000, 4'000'000'000U), 1, default_window_rows);
  ASSERT_EQ(order.rows(), 4'000'000'000'000U);
  std::vector<row_location> last(1);
  order.locate(2, order.rows() - 1, last);
  EXPECT_GE(last[0].row, 4'000'000'000U - default_window_rows);
  EXPECT_THAT(error_from([&] { order.locate(2, order.rows(), last); }, error_kind::failure),
              testing::HasSubstr("cannot read 1 rows"));
}

TEST(row_order, visits_every_row_once_in_any_streams_and_calls) {
  const auto file_order = epoch_of({uneven_blocks(), std::nullopt, default_window_rows}, 0);
  for (const std::uint32_t batch_size : {1U, 5U, 16U, 100U, 1067U, 1072U, 5000U}) {
    row_order order(uneven_blocks(), 3, 200, {16, batch_size});
    std::vector<std::uint32_t> rows;
    while (rows.size() < order.rows()) {
      const std::size_t count = std::min<std::size_t>(37, order.rows() - rows.size());
      std::ranges::copy(rows_at(order, 1, rows.size(), count), std::back_inserter(rows));
    }
    EXPECT_EQ(rows, epoch_of(order, 1)) << batch_size;
    std::ranges::sort(rows);
    EXPECT_EQ(rows, file_order) << batch_size;
  }
}

TEST(row_order, gives_a_quarter_of_the_slots_a_quarter_of_the_blocks_and_a_batch_many) {
  row_order order(std::vector<std::uint32_t>(400, 1024), 1, default_window_rows, {16, 1024});
  std::vector<std::uint32_t> second_quarter;
  for (std::uint64_t first = 0; first < order.rows(); first += 1024) {
    const auto rows = rows_at(order, 0, first, 1024);
    ASSERT_GE(blocks_among(rows), first < 64 * 6 * 1024 ? 62U : 16U);
    second_quarter.insert(second_quarter.end(), rows.begin() + 256, rows.begin() + 512);
  }
  EXPECT_EQ(blocks_among(second_quarter), 100U);
}

// A run that resumes under a newer build must go on with the rows that it would have had.
TEST(row_order, stays_the_same_between_versions) {
  EXPECT_THAT(epoch_of({{3, 2, 3}, 1, 4}, 1),
              testing::ElementsAre(0, 10'000, 1, 10'001, 20'002, 2, 20'001, 20'000));
}

}  // namespace
}  // namespace troupe::internal
