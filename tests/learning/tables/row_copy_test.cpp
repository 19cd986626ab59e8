#include "learning/tables/row_copy.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace troupe::internal {
namespace {

TEST(row_copy, moves_whole_rows_of_every_width_and_nothing_else) {
  const std::vector<std::uint32_t> places{6, 0, 3, 2, 5};
  for (std::size_t dim = 1; dim <= 24; ++dim) {
    SCOPED_TRACE(dim);
    std::vector<float> rows(places.size() * dim);
    std::iota(rows.begin(), rows.end(), 1.0F);
    std::vector<float> expected(8 * dim);
    for (std::size_t index = 0; index < rows.size(); ++index)
      expected[places[index / dim] * dim + index % dim] = rows[index];

    std::vector<float> spread(expected.size());
    scatter_rows(rows, places, dim, spread);
    EXPECT_EQ(spread, expected);
    std::vector<float> gathered(rows.size());
    gather_rows(spread, places, dim, gathered);
    EXPECT_EQ(gathered, rows);
    add_rows(rows, places, dim, spread);
    for (float& value : expected)
      value *= 2;
    EXPECT_EQ(spread, expected);
  }
}

}  // namespace
}  // namespace troupe::internal
