#include "learning/kernels/square_sum.hpp"

#include <cmath>

#include "tests/learning/optimizers/trained_tensor.hpp"

namespace troupe::internal {
namespace {

TEST(square_sum, gives_the_same_bits_in_any_order_and_grouping) {
  std::vector<float> values = noise(70'001, "values");
  long double expected = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = std::ldexp(values[index], static_cast<int>(index % 41) - 20);
    expected += static_cast<long double>(values[index]) * values[index];
  }
  const double whole = norm_of(values);
  EXPECT_NEAR(whole / static_cast<double>(std::sqrt(expected)), 1, 1e-14);
  std::ranges::sort(values);
  square_sum total;
  for (const range piece : {range{50'000, 20'001}, range{0, 7}, range{7, 49'993}}) {
    square_sum part;
    part.add(std::span(values).subspan(piece.first, piece.count));
    total.add(part);
  }
  EXPECT_EQ(total.norm(), whole);
}

TEST(square_sum, takes_every_float) {
  EXPECT_EQ(norm_of({}), 0);
  EXPECT_EQ(norm_of(std::vector{3 * 0x1p-149F, -0.0F, -4 * 0x1p-149F}), 5 * 0x1p-149);
  constexpr float largest = std::numeric_limits<float>::max();
  EXPECT_EQ(norm_of(std::vector(std::size_t{512} * 512, -largest)), 512.0 * largest);
  for (const float special : {not_a_number, infinite, -infinite})
    EXPECT_EQ(norm_of(std::vector{1.0F, special}), infinite);
}

}  // namespace
}  // namespace troupe::internal
