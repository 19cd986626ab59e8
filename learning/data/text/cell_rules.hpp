#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/base/numbers.hpp"
#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

extern const list_option missing_option;

/// Of the words for a missing value, and for true and false.
inline constexpr std::size_t longest_special_word = 6;

/// What `false` or `true` stands for, in any case.
std::optional<bool> boolean_in(std::string_view text);

/// A whole number that was written as a float, such as `7.0` or `1.2e+07`.
struct whole_number {
  /// Exactly, however many they are.
  std::string digits;
  /// Whether it is so long that the float has probably dropped some of them.
  bool is_rounded = false;
};

std::optional<whole_number> whole_number_in(std::string_view text, decimal_style style);

/// Whether none of eight bytes is below `0` or beyond ASCII. Only those set a high bit here.
inline bool are_plain_bytes(std::uint64_t bytes) {
  return (((bytes - 0x3030'3030'3030'3030) | bytes) & 0x8080'8080'8080'8080) == 0;
}

/// A quick test that most ids pass: whether neither trimming nor `cell_rules::respell` can change a
/// cell, if the job has no `data.missing`.
inline bool is_plain_id(std::string_view cell) {
  const auto load = [cell](auto bytes, std::size_t first) -> std::uint64_t {
    std::memcpy(&bytes, cell.data() + first, sizeof bytes);
    return bytes;
  };
  const std::size_t size = cell.size();
  if (size <= longest_special_word) {
    if (size == 0)
      return true;
    // Those words begin with one of these, or with a byte below `0`.
    const char first = cell[0];
    const int lower = first | 0x20;
    if (lower == 'n' || lower == 't' || lower == 'f' || first == '?' || first == '<' ||
        first == '\\')
      return false;
    if (size < 4) {
      return are_plain_bytes(0x3030'3030'3000'0000 | load(std::uint8_t{}, 0) << 16U |
                             load(std::uint8_t{}, size / 2) << 8U | load(std::uint8_t{}, size - 1));
    }
  }
  if (size <= 8)
    return are_plain_bytes(load(std::uint32_t{}, 0) << 32U | load(std::uint32_t{}, size - 4));
  for (std::size_t first = 0; first + 8 < size; first += 8) {
    if (!are_plain_bytes(load(std::uint64_t{}, first)))
      return false;
  }
  return are_plain_bytes(load(std::uint64_t{}, size - 8));
}

/// What a trimmed cell means, by a model's `reading_rules` and `data.missing`.
class cell_rules {
 public:
  explicit cell_rules(reading_rules rules) : rules_(rules) {}

  /// Reads `missing`, which stays as it is if absent.
  void read(section& options);

  /// Takes the `missing` of the model that training starts from, unless the job has its own.
  void inherit(const cell_rules& earlier);

  /// `missing` as `,"key":value`, if it was given.
  std::string to_json() const;

  /// For a cell that can only be a number, so that the usual words for a missing value always
  /// count.
  parsed_number number(std::string_view text, decimal_style style) const {
    const parsed_number parsed = parse_number(text, style);
    return listed_ || parsed.status == number_status::malformed ? by_words(text, style, parsed)
                                                                : parsed;
  }

  /// For a label, which may be a text too.
  parsed_number label_number(std::string_view text, decimal_style style) const;

  /// Whether the job has texts of its own for a missing value.
  bool has_list() const { return listed_.has_value(); }

  bool is_missing(std::string_view text, decimal_style style) const;

  /// The text that is hashed, which is put in `storage` if it is new. Nothing for a rounded id.
  std::optional<std::string_view> respell(std::string_view text, decimal_style style,
                                          std::string& storage) const;

 private:
  parsed_number by_words(std::string_view text, decimal_style style, parsed_number parsed) const;
  bool lists(std::string_view text, decimal_style style) const;

  reading_rules rules_;
  std::optional<std::vector<std::string>> listed_;
};

/// What is wrong with a text that is no `fine` number, and what to do.
std::string why_no_number(std::string_view text, decimal_style style);

/// Why a cell for which `respell` gave nothing is refused.
std::string why_rounded(std::string_view text);

}  // namespace troupe::internal
