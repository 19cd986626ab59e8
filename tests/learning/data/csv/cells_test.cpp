#include "learning/data/csv/cells.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/learning/base/dice.hpp"

namespace troupe::internal {
namespace {

TEST(csv_cells, are_found_in_records_of_any_length_and_density) {
  dice roll(1);
  split_record found;
  for (std::size_t size = 0; size < 200; ++size) {
    for (const std::size_t rarity : {1, 2, 9, 100}) {
      // Of just that size, so that a sanitizer sees any reading beyond it.
      std::vector<char> text(size, 'a');
      std::vector<std::string> expected(1);
      for (char& byte : text) {
        if (roll.below(rarity) == 0) {
          byte = 'x';
          expected.emplace_back();
        } else {
          expected.back() += byte;
        }
      }
      ASSERT_EQ(split_cells({text.data(), size}, {"x"}, quote_escape::doubled, found),
                split_status::fine);
      ASSERT_EQ(std::vector<std::string>(found.cells.begin(), found.cells.end()), expected);
    }
  }
}

TEST(csv_cells, a_record_is_told_of_a_quote_or_an_unusual_byte_in_any_place) {
  for (std::size_t place = 1; place < 150; ++place) {
    for (const char byte : {'"', '\0', '\xE9', '\r', '\n', '\t'}) {
      std::string text = fmt::format("{:a<150}\n\"\xE9{:a<70}\n", "", "");
      text[place] = byte;
      const record found = *first_record(text, true, {.separator = ",", .quotes = true});
      ASSERT_EQ(found.text.size(), byte == '\r' || byte == '\n' ? place : 150);
      ASSERT_EQ(found.has_quotes, byte == '"');
      ASSERT_EQ(found.plain, byte != '\0' && byte != '\xE9');
    }
  }
}

}  // namespace
}  // namespace troupe::internal
