#include "learning/data/features/extraction.hpp"

#include <algorithm>
#include <bit>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

/// Returns whether any of them is `sought`.
TROUPE_VECTORISED bool scatter_words(std::span<const std::uint64_t> words, std::uint64_t sought,
                                     std::uint64_t* out, std::size_t stride) {
#pragma GCC unroll 4
  for (std::size_t row = 0; row < words.size(); ++row)
    out[row * stride] = words[row];
  std::uint64_t found = 0;
  for (const std::uint64_t word : words)
    found |= word == sought ? UINT64_MAX : 0;
  return found != 0;
}

}  // namespace

std::span<const std::uint32_t> extraction::store_converted(std::size_t word, std::uint64_t left) {
  if (!scatter_words(converted, left, fixed.data() + word, width))
    return {};
  left_rows.resize(converted.size());
  std::uint32_t* next = left_rows.data();
  for (std::uint32_t row = 0; row < converted.size(); ++row) {
    // Which rows are left is not foreseeable, so it takes no branch.
    *next = row;
    next += converted[row] == left ? 1 : 0;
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
