#include "learning/base/numbers.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/learning/base/dice.hpp"

namespace troupe::internal {
namespace {

TEST(numbers, agree_with_the_c_library) {
  dice roll(1);
  for (int round = 0; round < 5000; ++round) {
    const std::string written = fmt::format(
        "{}{}{}{}", roll.one_of({"", "-", "+"}), roll.below(std::size_t{1} << roll.below(60)),
        roll.one_of({"", ".", fmt::format(".0{}", roll.below(1'000'000'000))}),
        roll.one_of({"", "e-3", "E+10", "e-400"}));
    const double expected = std::strtod(written.c_str(), nullptr);
    EXPECT_EQ(parse_number(written, decimal_style::point).value, expected) << written;
    std::string with_comma = written;
    std::ranges::replace(with_comma, '.', ',');
    EXPECT_EQ(parse_number(with_comma, decimal_style::either).value, expected) << written;
  }
  for (const char* written : {".", "-", "+-1", "1e", "e5", "1 2", "1.2.3", "1,5", "infinity", "1f"})
    EXPECT_EQ(parse_number(written, decimal_style::point).status, number_status::malformed)
        << written;
}

TEST(numbers, few_digits_are_told_from_every_other_byte_in_every_place) {
  for (std::size_t size = 1; size <= 9; ++size) {
    for (std::size_t place = 0; place < size; ++place) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string text = std::string("907182635").substr(0, size);
        text[place] = static_cast<char>(byte);
        std::uint32_t value = 0;
        const bool is_read = parse_few_digits(text, value);
        ASSERT_EQ(is_read, size <= 8 && byte >= '0' && byte <= '9') << text;
        ASSERT_TRUE(!is_read || value == std::stoul(text)) << text;
      }
    }
  }
}

}  // namespace
}  // namespace troupe::internal
