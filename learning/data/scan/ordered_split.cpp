#include "learning/data/scan/ordered_split.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>
#include <vector>

namespace troupe::internal {
namespace {

/// Keys compare as their values do.
std::uint64_t order_key(double value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  // Adding 0 turns -0 into 0.
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

/// The rows that have one value, and their ranks among all rows once those are sorted.
struct equal_rows {
  std::uint64_t key = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// A radix selection: each pass counts the next digit of the keys that begin as the answer does.
equal_rows rows_at_rank(std::uint64_t rank, const ordered_split::value_pass& pass) {
  constexpr int digit_bits = 16;
  equal_rows found;
  for (int shift = 64 - digit_bits; shift >= 0; shift -= digit_bits) {
    std::vector<std::uint64_t> counts(std::size_t{1} << digit_bits);
    pass([&](double value) {
      if (const std::uint64_t next = (order_key(value) ^ found.key) >> shift; next < counts.size())
        ++counts[next];
    });
    std::uint64_t digit = 0;
    for (; found.first + counts[digit] <= rank; ++digit)
      found.first += counts[digit];
    found.key |= digit << shift;
    found.count = counts[digit];
  }
  return found;
}

/// Takes about `share` of all `rows` from the end of those that are `left`, and gives the least key
/// that it has taken.
std::uint64_t cut_off(std::string_view set, double share, std::uint64_t rows, std::uint64_t& left,
                      const ordered_split::value_pass& pass) {
  const auto wanted = static_cast<std::uint64_t>(std::llround(share * static_cast<double>(rows)));
  if (wanted == 0) {
    throw bad_input(
        "data.split: the {} set gets none of the {} rows of data.train; give it a larger share, or "
        "use more rows",
        set, rows);
  }
  const std::uint64_t rank = left - std::min(wanted, left);
  const equal_rows equal = rows_at_rank(rank, pass);
  const std::uint64_t after = equal.first + equal.count;
  if (equal.first == 0 && after == left) {
    throw bad_input(
        "data.split.by: the {} set and training cannot both get rows, since the {} rows that they "
        "would share all have one value in this column, and equal values stay in one set; name a "
        "finer column, or hold out less",
        set, left);
  }
  const bool takes_equal = after == left || (equal.first > 0 && rank - equal.first <= after - rank);
  left = takes_equal ? equal.first : after;
  return takes_equal ? equal.key : equal.key + 1;
}

}  // namespace

ordered_split::ordered_split(held_out_shares shares, std::uint64_t rows, const value_pass& pass) {
  std::uint64_t left = rows;
  if (shares.test > 0)
    test_from_ = cut_off("test", shares.test, rows, left, pass);
  if (shares.validation > 0)
    validation_from_ = cut_off("validation", shares.validation, rows, left, pass);
}

data_part ordered_split::part_of(double value) const {
  const std::uint64_t key = order_key(value);
  if (key >= test_from_)
    return data_part::test;
  return key >= validation_from_ ? data_part::validation : data_part::train;
}

}  // namespace troupe::internal
