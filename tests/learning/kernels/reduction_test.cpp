#include "learning/kernels/reduction.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

namespace troupe::internal {
namespace {

/// Combines every value with every other, at an odd address, and compares bits.
template <class Element, class Expected>
void expect_all_pairs(const std::vector<Element>& values, reduce_op operation, Expected expected) {
  constexpr std::size_t width = sizeof(Element);
  const std::size_t count = values.size() * values.size();
  std::vector<std::byte> into(1 + count * width);
  auto from = into;
  for (std::size_t index = 0; index < count; ++index) {
    std::memcpy(&into[1 + index * width], &values[index / values.size()], width);
    std::memcpy(&from[1 + index * width], &values[index % values.size()], width);
  }
  combine(type_of<Element>(), operation, std::span{into}.subspan(1), std::span{from}.subspan(1));
  for (std::size_t index = 0; index < count; ++index) {
    const Element left = values[index / values.size()];
    const Element right = values[index % values.size()];
    const auto wanted = static_cast<Element>(expected(left, right));
    std::array<std::byte, width> found{};
    std::memcpy(found.data(), &into[1 + index * width], width);
    ASSERT_EQ(found, std::bit_cast<decltype(found)>(wanted))
        << "operator " << static_cast<int>(operation) << " on " << +left << " and " << +right;
  }
}

template <class Element>
void check_integers() {
  using limits = std::numeric_limits<Element>;
  std::vector<Element> values{0, 1, static_cast<Element>(-1), limits::min(), limits::max()};
  std::mt19937_64 random(sizeof(Element));
  while (values.size() < 19)
    values.push_back(static_cast<Element>(random()));
  expect_all_pairs(values, reduce_op::sum, std::plus<std::uint64_t>{});
  expect_all_pairs(values, reduce_op::product, std::multiplies<std::uint64_t>{});
  expect_all_pairs(values, reduce_op::min, std::ranges::min);
  expect_all_pairs(values, reduce_op::max, std::ranges::max);
  expect_all_pairs(values, reduce_op::bit_and, std::bit_and{});
  expect_all_pairs(values, reduce_op::bit_or, std::bit_or{});
  expect_all_pairs(values, reduce_op::bit_xor, std::bit_xor{});
}

template <class Element, class Computed>
void check_floats() {
  using limits = std::numeric_limits<Computed>;
  std::vector<Element> values;
  for (const Computed value :
       std::initializer_list<Computed>{0, 1, 3, 0.1F, 256, 258, 1e38F, limits::min() / 4}) {
    values.emplace_back(value);
    values.emplace_back(-value);
  }
  values.emplace_back(Computed{7});
  expect_all_pairs(values, reduce_op::sum, std::plus<Computed>{});
  expect_all_pairs(values, reduce_op::product, std::multiplies<Computed>{});
  for (const Computed value : {limits::infinity(), limits::quiet_NaN()}) {
    values.emplace_back(value);
    values.emplace_back(-value);
  }
  for (const reduce_op operation : {reduce_op::min, reduce_op::max}) {
    expect_all_pairs(values, operation, [&](Computed left, Computed right) {
      if (std::isnan(left) || std::isnan(right))
        return limits::quiet_NaN();
      const bool left_is_less = left == right ? std::signbit(left) : left < right;
      return left_is_less == (operation == reduce_op::min) ? left : right;
    });
  }
}

TEST(reduction, integers_wrap_and_compare_by_their_own_sign) {
  check_integers<std::int8_t>();
  check_integers<std::int16_t>();
  check_integers<std::int32_t>();
  check_integers<std::int64_t>();
  check_integers<std::uint8_t>();
  check_integers<std::uint16_t>();
  check_integers<std::uint32_t>();
  check_integers<std::uint64_t>();
}

TEST(reduction, extremes_of_floats_keep_nan_and_order_the_zeros) {
  check_floats<float, float>();
  check_floats<double, double>();
  check_floats<troupe::bfloat16, float>();
}

TEST(reduction, bfloat16_rounds_a_tie_to_even) {
  std::array into{troupe::bfloat16(256), troupe::bfloat16(258)};
  const std::array from{troupe::bfloat16(1), troupe::bfloat16(1)};
  combine(element_type::bfloat16, reduce_op::sum, std::as_writable_bytes(std::span{into}),
          std::as_bytes(std::span{from}));
  EXPECT_EQ(into[0], 256.0F);
  EXPECT_EQ(into[1], 260.0F);
}

TEST(reduction, bitwise_operators_need_integers_and_all_need_a_known_type) {
  EXPECT_TRUE(can_combine(element_type::uint64, reduce_op::bit_xor));
  EXPECT_TRUE(can_combine(element_type::bfloat16, reduce_op::max));
  EXPECT_FALSE(can_combine(element_type::float32, reduce_op::bit_and));
  EXPECT_FALSE(can_combine(element_type::other, reduce_op::sum));
  EXPECT_FALSE(can_combine(element_type::int8, static_cast<reduce_op>(7)));
}

}  // namespace
}  // namespace troupe::internal
