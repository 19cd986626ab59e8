#include "learning/data/scan/row_packing.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

/// Numbers are converted in groups, each of which makes one word. The last group has fewer, or
/// none, and the mark. It is loaded and stored whole all the same.
constexpr std::size_t group_numbers = 4;

using four_doubles [[gnu::vector_size(32)]] = double;
using four_words [[gnu::vector_size(32)]] = std::int64_t;
using two_words [[gnu::vector_size(16)]] = std::uint64_t;
using eight_halves [[gnu::vector_size(32)]] = std::int32_t;
using four_halves [[gnu::vector_size(16)]] = std::int32_t;
using eight_quarters [[gnu::vector_size(16)]] = std::int16_t;
using four_quarters [[gnu::vector_size(8)]] = std::int16_t;

/// No number of a row begins with these bits.
constexpr std::uint64_t packed_mark = std::uint64_t{0xFFFF} << 48U;

constexpr std::int64_t missing_word =
    std::bit_cast<std::int64_t>(std::numeric_limits<double>::quiet_NaN());
constexpr std::int64_t missing_quarter = INT16_MIN;

std::size_t packed_words(std::size_t numbers) {
  return numbers / group_numbers + 1;
}

bool is_packed(row_words stored, std::size_t numbers) {
  return numbers > 0 && !stored.empty() && stored[packed_words(numbers) - 1] >= packed_mark;
}

/// Returns whether all fit.
bool pack_numbers(const std::uint64_t* words, std::size_t numbers, std::uint64_t* out) {
  // Adding this moves a whole number to the lowest bits.
  constexpr double shift = 0x1.8p52;
  four_words fit = four_words{} - 1;
  four_words places{0, 1, 2, 3};
  for (std::size_t group = 0; group < packed_words(numbers); ++group, places += group_numbers) {
    four_words bits;
    std::memcpy(&bits, words + group * group_numbers, sizeof bits);
    bits &= places < static_cast<std::int64_t>(numbers);
    const auto values = reinterpret_cast<four_doubles>(bits);
    const four_doubles shifted = values + shift;
    const four_words is_missing = bits == missing_word;
    fit &= is_missing | ((reinterpret_cast<four_words>(shifted - shift) == bits) &
                         (values * values <= double{INT16_MAX} * INT16_MAX));
    const auto whole = reinterpret_cast<eight_halves>(
        (reinterpret_cast<four_words>(shifted) & ~is_missing) | (is_missing & missing_quarter));
    const auto halves =
        reinterpret_cast<eight_quarters>(__builtin_shufflevector(whole, whole, 0, 2, 4, 6));
    const four_quarters quarters = __builtin_shufflevector(halves, halves, 0, 2, 4, 6);
    std::memcpy(out + group, &quarters, sizeof quarters);
  }
  out[packed_words(numbers) - 1] |= packed_mark;
  return (fit[0] & fit[1] & fit[2] & fit[3]) != 0;
}

/// Returns the end of the row in `out`.
TROUPE_VECTORISED_WHOLE std::uint64_t* unpack_row(row_words stored, std::size_t numbers,
                                                  std::uint64_t* out) {
  for (std::size_t group = 0; group < packed_words(numbers); ++group) {
    const auto quarters = reinterpret_cast<eight_quarters>(two_words{stored[group], 0});
    const four_halves halves = reinterpret_cast<four_halves>(__builtin_shufflevector(
                                   quarters, quarters, 0, 0, 1, 1, 2, 2, 3, 3)) >>
                               16;
    const auto values = __builtin_convertvector(halves, four_doubles);
    const four_words is_missing = values == double{missing_quarter};
    const four_words bits =
        (reinterpret_cast<four_words>(values) & ~is_missing) | (is_missing & missing_word);
    std::memcpy(out + group * group_numbers, &bits, sizeof bits);
  }
  return std::ranges::copy(stored.subspan(packed_words(numbers)), out + numbers).out;
}

TROUPE_VECTORISED_WHOLE void pack_rows(extracted_rows& rows, std::size_t numbers) {
  std::vector<std::uint64_t> packed(packed_words(numbers));
  rows.words.resize(rows.words.size() + group_numbers);
  std::uint64_t* const words = rows.words.data();
  std::size_t first = 0;
  std::size_t filled = 0;
  for (std::uint32_t& end : rows.word_ends) {
    if (first < end && pack_numbers(words + first, numbers, packed.data())) {
      filled = std::ranges::copy(packed, words + filled).out - words;
      first += numbers;
    }
    std::memmove(words + filled, words + first, (end - first) * sizeof *words);
    filled += end - first;
    first = end;
    end = static_cast<std::uint32_t>(filled);
  }
  rows.words.resize(filled);
}

}  // namespace

void row_packing::pack(extracted_rows& rows) const {
  if (numbers_ > 0)
    pack_rows(rows, numbers_);
}

void row_packing::unpack(extracted_rows& rows) const {
  if (numbers_ == 0)
    return;
  const std::vector<std::uint64_t> stored = rows.words;
  rows.words.resize(stored.size() + rows.word_ends.size() * numbers_ + group_numbers);
  std::uint64_t* out = rows.words.data();
  std::size_t first = 0;
  for (std::uint32_t& end : rows.word_ends) {
    const row_words own = std::span{stored}.subspan(first, end - first);
    out =
        is_packed(own, numbers_) ? unpack_row(own, numbers_, out) : std::ranges::copy(own, out).out;
    first = end;
    end = static_cast<std::uint32_t>(out - rows.words.data());
  }
  rows.words.resize(out - rows.words.data());
}

void row_packing::unpack(std::span<ready_row> rows, std::size_t count,
                         std::vector<std::uint64_t>& storage) const {
  if (numbers_ == 0)
    return;
  std::size_t room = group_numbers;
  for (const ready_row& row : rows.first(count))
    room += row.words.size() + numbers_;
  storage.resize(std::max(storage.size(), room));
  std::uint64_t* out = storage.data();
  for (std::size_t row = 0; row < count; ++row) {
    prefetch_after(rows, row);
    row_words& words = rows[row].words;
    if (!is_packed(words, numbers_))
      continue;
    words = {out, unpack_row(words, numbers_, out)};
    out += words.size();
  }
}

row_words row_packing::start_of(row_words stored, std::size_t count) const {
  count = std::max(count, numbers_);
  if (is_packed(stored, numbers_))
    count -= numbers_ - packed_words(numbers_);
  return stored.first(std::min(count, stored.size()));
}

}  // namespace troupe::internal
