#include "learning/init/table_sample.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

namespace troupe::internal {
namespace {

TEST(table_sampler, keeps_rows_from_all_over_typed_columns_and_every_rare_class) {
  constexpr std::size_t rows = 90'000;
  constexpr std::size_t rare_classes = 20;
  typed_column labels{.type = value_type::integer};
  for (std::size_t row = 0; row < rows; ++row)
    labels.integers.push_back(row < rows - rare_classes ? row % 2 : row);
  const cell_rules rules(reading_rules::canonical);
  const cell_notation notation;
  const std::array cells{column_cells(labels, decimal_style::point, rules, notation)};
  table_sampler sampler({{.name = "y", .is_label = true}}, rules);
  for (std::size_t row = 0; row < rows; ++row)
    sampler.add_row(cells, row);
  const table_sample sample = sampler.finish();

  const std::vector<std::string>& kept = sample.columns.front().cells;
  const auto count = static_cast<double>(kept.size());
  EXPECT_EQ(sample.rows_read, rows);
  EXPECT_LE(count, 60'000);
  EXPECT_NEAR(std::ranges::count(kept, "1") / count, 0.5, 0.01);
  EXPECT_NEAR(sample.places[kept.size() / 2], rows / 2.0, 1000);
  EXPECT_EQ(kept[kept.size() - rare_classes], std::to_string(rows - rare_classes));
}

}  // namespace
}  // namespace troupe::internal
