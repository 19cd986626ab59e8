#include "learning/data/text/extracted_rows.hpp"

#include <algorithm>

namespace troupe::internal {

std::span<const key_text> extracted_rows::key_texts_of(std::size_t row) const {
  return {std::ranges::lower_bound(key_texts, row, {}, &key_text::row),
          std::ranges::upper_bound(key_texts, row, {}, &key_text::row)};
}

void extracted_rows::clear() {
  const auto clear_all = [](auto&... lists) { (lists.clear(), ...); };
  clear_all(words, word_ends, weights, label_numbers, label_spellings, hashes, cell_counts, lines,
            line_counts, order_values, history_hashes, content_ends, content, spelt_labels,
            problems, key_texts, kept);
  with_point.reset();
  with_comma.reset();
}

}  // namespace troupe::internal
