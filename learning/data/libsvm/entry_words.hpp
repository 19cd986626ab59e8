#pragma once

// An extracted row of LIBSVM or libffm has two words for each of its features.

#include <bit>
#include <cstdint>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/data/text/extracted_rows.hpp"

namespace troupe::internal {

inline void append_entry(const key_entry& entry, std::vector<std::uint64_t>& words) {
  words.push_back(entry.key);
  words.push_back(std::uint64_t{entry.field} << 32U | std::bit_cast<std::uint32_t>(entry.value));
}

/// Calls `visit(entry)` for each feature, in the line's order.
template <class Visit>
void for_each_entry(row_words words, Visit visit) {
  for (std::size_t first = 0; first + 1 < words.size(); first += 2) {
    visit(key_entry{words[first],
                    std::bit_cast<float>(static_cast<std::uint32_t>(words[first + 1])),
                    static_cast<std::uint32_t>(words[first + 1] >> 32U)});
  }
}

}  // namespace troupe::internal
