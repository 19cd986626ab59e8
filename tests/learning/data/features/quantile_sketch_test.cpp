#include "learning/data/features/quantile_sketch.hpp"

#include <gmock/gmock.h>

namespace troupe::internal {
namespace {

std::vector<double> cuts_of(const std::vector<double>& values, std::uint32_t parts) {
  quantile_sketch sketch(8);
  for (const double value : values)
    sketch.add(value);
  return sketch.cuts(parts);
}

TEST(quantile_sketch, gives_numpys_quantiles_while_few_values_differ) {
  EXPECT_THAT(cuts_of({7, 1, 3, 10, 2, 40}, 4), testing::ElementsAre(2.25, 5, 9.25));
  EXPECT_THAT(cuts_of({0, 0, 5, 0, 0, 0, 9, 0, 0, 0, 0}, 5), testing::ElementsAre(0));
  EXPECT_THAT(cuts_of({3}, 10), testing::ElementsAre(3));
  EXPECT_THAT(cuts_of({}, 10), testing::IsEmpty());
}

TEST(quantile_sketch, stays_close_in_any_order_beyond_that) {
  constexpr std::uint64_t count = 100'003;
  for (const std::uint64_t stride : {std::uint64_t{1}, count - 1, std::uint64_t{61'803}}) {
    quantile_sketch sketch(1024);
    for (std::uint64_t index = 0; index < count; ++index)
      sketch.add(static_cast<double>(index * stride % count));
    const std::vector<double> cuts = sketch.cuts(10);
    ASSERT_EQ(cuts.size(), 9);
    for (std::size_t part = 1; part < 10; ++part)
      EXPECT_NEAR(cuts[part - 1] / count, 0.1 * static_cast<double>(part), 0.005) << stride;
  }
}

}  // namespace
}  // namespace troupe::internal
