#include "learning/data/scan/row_packing.hpp"

#include <array>
#include <bit>
#include <limits>
#include <string>
#include <vector>

#include "tests/learning/base/dice.hpp"
#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

constexpr std::array packed_numbers{
    0.0, 1.0, -1.0, 255.0, 32'767.0, -32'767.0, std::numeric_limits<double>::quiet_NaN()};
constexpr std::array unpacked_numbers{32'768.0, -32'768.0, 65'537.0, 0.5,     -0.0,
                                      1e-320,   0x1p32,    0x1p52,   -3.4e38, 1 + 0x1p-52};

/// Each third row has a number that does not fit, and each seventh is bad.
extracted_rows draw_rows(std::size_t numbers, dice& roll) {
  extracted_rows rows;
  for (std::size_t row = 0; row < 200; ++row) {
    if (row % 7 != 0) {
      const std::size_t unfit = row % 3 == 0 ? roll.below(numbers) : numbers;
      for (std::size_t place = 0; place < numbers; ++place) {
        rows.words.push_back(std::bit_cast<std::uint64_t>(
            place == unfit ? unpacked_numbers[roll.below(unpacked_numbers.size())]
                           : packed_numbers[roll.below(packed_numbers.size())]));
      }
      // Keys may look like the mark.
      for (std::size_t keys = roll.below(5); keys > 0; --keys)
        rows.words.push_back(UINT64_MAX - roll.below(1000));
    }
    rows.word_ends.push_back(static_cast<std::uint32_t>(rows.words.size()));
  }
  return rows;
}

TEST(row_packing, shortens_the_rows_that_fit_and_gives_back_every_bit) {
  dice roll(1);
  for (std::size_t numbers = 1; numbers < 19; ++numbers) {
    const row_packing packing(numbers);
    const extracted_rows whole = draw_rows(numbers, roll);
    extracted_rows rows = whole;
    packing.pack(rows);
    std::vector<ready_row> ready;
    for (std::size_t row = 0; row < rows.word_ends.size(); ++row) {
      const std::size_t saved = row % 7 == 0 || row % 3 == 0 ? 0 : numbers - numbers / 4 - 1;
      ASSERT_EQ(rows.words_of(row).size(), whole.words_of(row).size() - saved) << row;
      ready.push_back({rows.words_of(row)});
    }
    std::vector<std::uint64_t> storage;
    packing.unpack(ready, ready.size(), storage);
    for (std::size_t row = 0; row < ready.size(); ++row)
      ASSERT_TRUE(std::ranges::equal(ready[row].words, whole.words_of(row))) << row;
    packing.unpack(rows);
    ASSERT_EQ(rows.words, whole.words);
    ASSERT_EQ(rows.word_ends, whole.word_ends);
  }
}

using packed_cache = text_files;

TEST_F(packed_cache, gives_the_rows_and_statistics_that_the_text_has) {
  std::string text = "y,a,b,c,t,tags\n";
  for (int row = 0; row < 1500; ++row) {
    text += fmt::format("{},{},{},{},{},{}\n", row % 2, row % 4 - 1, row % 5 == 0 ? "" : "7",
                        row % 3 == 0 ? 40'000 : 1, row,
                        std::string("p|q|r|s|t|u|v|w|x").substr(row % 3 * 2));
  }
  const std::string keys =
      "'format': 'csv', 'label': 'y', 'numeric': ['a', 'b', 'c'], 'numeric_transform': "
      "'standardize', 'features': [{'name': 't', 'type': 'bucket', 'quantiles': 4}, "
      "{'name': 'tags', 'type': 'ids', 'separator': '|'}]";
  const job_data data = open(text, keys);
  EXPECT_THAT(data.preprocessing->to_json(),
              testing::AllOf(testing::HasSubstr("\"mean\":0.5,"), testing::HasSubstr("\"mean\":7,"),
                             testing::HasSubstr("\"mean\":13334,")));
  EXPECT_EQ(lines_of(data.train), stream(data, text, {true}));
  expect_same(open(text, keys + ", 'cache': 1"), data);
}

}  // namespace
}  // namespace troupe::internal
