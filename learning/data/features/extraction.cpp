#include "learning/data/features/extraction.hpp"

#include <algorithm>
#include <bit>

namespace troupe::internal {

std::span<const std::uint32_t> extraction::store_converted(std::size_t word, std::uint64_t left) {
  left_rows.resize(converted.size());
  // Copies, since for all the compiler knows a word might be stored over a member.
  const std::span<const std::uint64_t> from = converted;
  std::uint64_t* const words = fixed.data() + word;
  const std::size_t stride = width;
  std::uint32_t* next = left_rows.data();
#pragma GCC unroll 4
  for (std::size_t row = 0; row < from.size(); ++row) {
    const std::uint64_t each = from[row];
    words[row * stride] = each;
    // Which rows are left is not foreseeable, so it takes no branch.
    *next = static_cast<std::uint32_t>(row);
    next += each == left ? 1 : 0;
  }
  return {left_rows.data(), next};
}

void extraction::fill_number(std::size_t column, std::size_t word) {
  // No text gives this NaN.
  constexpr std::uint64_t left = UINT64_MAX;
  const auto convert_texts = [style = columns[column].style()](
                                 std::span<const std::string_view> cells,
                                 std::span<std::uint64_t> words) {
    std::ranges::transform(cells, words.begin(), [style](std::string_view text) {
      const parsed_number parsed =
          text.empty() ? parsed_number{no_number} : parse_number(text, style);
      const bool is_usual = parsed.status == number_status::fine &&
                            (parsed.mark == 0 || style == decimal_style::point);
      return is_usual ? std::bit_cast<std::uint64_t>(parsed.value) : std::uint64_t{left};
    });
  };
  fill_word(column, word, left, convert_texts,
            [&](std::size_t row) { return std::bit_cast<std::uint64_t>(number_at(column, row)); });
}

}  // namespace troupe::internal
