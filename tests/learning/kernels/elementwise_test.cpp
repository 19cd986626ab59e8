#include "learning/kernels/elementwise.hpp"

#include "learning/kernels/buffer.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

TEST(elementwise, add_rounds_as_scalars_do_at_every_length_and_in_place) {
  for (std::size_t count = 0; count < 70; ++count) {
    std::vector<float> left = noise(count, "left");
    std::vector<float> right = noise(count, "right");
    std::vector<float> expected(count);
    std::transform(left.begin(), left.end(), right.begin(), expected.begin(), std::plus<>());
    std::vector<float> out(count);
    add(left, right, out);
    EXPECT_EQ(out, expected);
    out = left;
    add(out, right, out);
    EXPECT_EQ(out, expected);
    add(left, right, right);
    EXPECT_EQ(right, expected);
  }
}

TEST(elementwise, add_keeps_subnormals) {
  const std::vector<float> tiny(37, 0x1p-149F);
  std::vector<float> out(37);
  add(tiny, tiny, out);
  EXPECT_TRUE(same_bits(out, std::vector<float>(37, 0x1p-148F)));
}

TEST(elementwise, all_finite_sees_every_position) {
  EXPECT_TRUE(all_finite({}));
  for (const float fine : {0.0F, -0x1p-149F, std::numeric_limits<float>::lowest()}) {
    std::vector<float> values(67, fine);
    EXPECT_TRUE(all_finite(values));
    for (float& value : values) {
      for (const float special : {not_a_number, -not_a_number, infinite, -infinite}) {
        value = special;
        ASSERT_FALSE(all_finite(values));
      }
      value = fine;
    }
  }
}

TEST(elementwise, first_outside_allows_both_ends) {
  EXPECT_EQ(first_outside(std::vector{0.0F, 1.0F, not_a_number}, 0, 1), std::nullopt);
  EXPECT_EQ(first_outside(std::vector{0.5F, 2.0F, -1.0F}, 0, 1), 2.0F);
  EXPECT_EQ(first_outside(std::vector{-0.5F}, 0, 1), -0.5F);
}

TEST(elementwise, names_the_instruction_set) {
  EXPECT_THAT(instruction_set(), testing::AnyOf("avx512", "avx2", "avx", "sse4.1", "generic"));
}

TEST(buffer, is_aligned_and_moves_only_to_grow) {
  buffer<float> memory;
  const float* first = memory.room_for(100).data();
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % 64, 0U);
  EXPECT_EQ(memory.room_for(3).data(), first);
  EXPECT_EQ(memory.room_for(100).data(), first);
  EXPECT_EQ(memory.room_for(1000).size(), 1000U);
}

}  // namespace
}  // namespace troupe::internal
