#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "learning/data/text/extracted_rows.hpp"

namespace troupe::internal {

/// Remembers a result for each label that is a small whole number, as most are. A search among the
/// classes would mispredict a branch in every other row.
template <class Result>
class label_memo {
 public:
  /// Gives `find(label)` for a row's label. That must not change while this lives.
  template <class Find>
  Result get(const extracted_rows& rows, std::size_t row, std::size_t number, Find find) {
    const std::size_t place = row * rows.label_count + number;
    const double value = rows.label_numbers[place];
    const bool is_small = rows.label_spellings[place] == 0 && value >= least &&
                          value < least + count && static_cast<int>(value) == value;
    if (!is_small)
      return find(rows.label_of(row, number));
    std::optional<Result>& known = known_[static_cast<int>(value) - least];
    if (!known)
      known.emplace(find(rows.label_of(row, number)));
    return *known;
  }

 private:
  static constexpr int least = -1;
  static constexpr int count = 16;

  std::array<std::optional<Result>, count> known_;
};

}  // namespace troupe::internal
