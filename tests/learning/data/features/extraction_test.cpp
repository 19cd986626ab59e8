// The short cuts for usual cells must give what the rules for any cell give.

#include <fmt/format.h>

#include <string>
#include <vector>

#include "learning/base/unicode.hpp"
#include "learning/data/features/short_ids.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/text/cell_rules.hpp"
#include "tests/learning/base/dice.hpp"
#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using usual_cells = text_files;

TEST_F(usual_cells, an_id_that_passes_for_plain_is_not_respelt) {
  const cell_rules rules(reading_rules::canonical);
  std::string storage;
  for (const std::string word :
       {"", "?", "NA", "n/a", "#N/A", "<NA>", "nan", "-nan", "NULL", "(null)", "None", "\\N", "NaT",
        "True", "FALSE", "7.0", "1.5e1", "abcdefgh", "0123456789abcdefg"}) {
    for (std::size_t place = 0; place <= word.size(); ++place) {
      for (const std::string more : {"", " ", "\t", "\r", "\xC2\xA0", "e\xCC\x81", "0", "z"}) {
        const std::string cell = std::string(word).insert(place, more);
        const bool stays = rules.respell(trim(cell), decimal_style::point, storage) == cell;
        EXPECT_TRUE(stays || !is_plain_id(cell)) << cell;
      }
    }
  }
  for (const char* cell : {"", "7", "US", "male", "68fd1e64", "0123456789abcdefg"})
    EXPECT_TRUE(is_plain_id(cell)) << cell;
}

TEST_F(usual_cells, short_ids_get_the_keys_that_xxh3_gives) {
  dice roll(3);
  std::vector<std::string> texts{"null", "[123456]", "1234567 ", "1.00", "1234\xC3\xA9"};
  const std::size_t unusual = texts.size();
  while (texts.size() < 1000)
    texts.push_back(fmt::format("{}{:x}abcdef", roll.below(10), roll.below(1ULL << 60U))
                        .substr(0, roll.below(12)));
  const std::vector<std::string_view> cells(texts.begin(), texts.end());
  std::vector<std::uint64_t> keys(cells.size());
  for (const std::uint64_t seed : {std::uint64_t{0}, key_seed("site"), key_seed("7")}) {
    hash_short_ids(cells, seed, keys);
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const std::size_t size = cells[row].size();
      const bool is_short = row >= unusual && (size == 0 || (size >= 4 && size <= 8));
      ASSERT_EQ(keys[row], is_short ? hash_key(cells[row], seed) : not_hashed) << cells[row];
    }
  }
}

TEST_F(usual_cells, give_the_rows_that_quoted_and_padded_ones_do) {
  dice roll(2);
  std::string bare = "y,x,z,k,j\n";
  std::string padded = bare;
  for (int row = 0; row < 1500; ++row) {
    const auto number = [&] {
      return roll.one_of({"", "NA", "-3", "0.25", "1e3", "1023", "1024",
                          fmt::to_string(roll.below(std::size_t{1} << roll.below(40)))});
    };
    const auto id = [&] {
      return roll.one_of({"", "None", "TRUE", "7.0", "a-b", std::string(roll.below(300), 'q'),
                          fmt::format("{:x}", roll.below(std::size_t{1} << roll.below(60)))});
    };
    const std::vector<std::string> cells{roll.one_of({"0", "1", "1.0"}), number(), number(), id(),
                                         id()};
    bare += fmt::format("{}\n", fmt::join(cells, ","));
    padded += fmt::format("\" {}\"\n", fmt::join(cells, "\",\" "));
  }
  const std::string keys =
      "'format': 'csv', 'label': 'y', 'numeric': ['x', 'z'], 'categorical': ['k', 'j'], "
      "'numeric_transform': {'x': 'log1p'}";
  const job_data data = open(bare, keys);
  expect_same(data, open(padded, keys));
  EXPECT_EQ(lines_of(data.train), stream(data, bare, {true}));
}

}  // namespace
}  // namespace troupe::internal
