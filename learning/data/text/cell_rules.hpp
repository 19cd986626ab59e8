#pragma once

#include <algorithm>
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

  /// A quick test that most ids pass: whether neither trimming nor `respell` can change a cell.
  bool is_plain(std::string_view cell) const {
    if (listed_ || cell.empty() || (cell.size() <= longest_special_word && cell[0] > '9'))
      return false;
    // Bytes below `0` and beyond ASCII are the ones that set a high bit here.
    constexpr std::uint64_t zeros = 0x3030'3030'3030'3030;
    std::uint64_t found = 0;
    if (cell.size() < sizeof found) {
      for (const unsigned char byte : cell)
        found |= (byte - 0x30U) | byte;
      return (found & 0x80U) == 0;
    }
    for (std::size_t first = 0; first < cell.size(); first += sizeof found) {
      std::uint64_t word = 0;
      std::memcpy(&word, cell.data() + std::min(first, cell.size() - sizeof word), sizeof word);
      found |= (word - zeros) | word;
    }
    return (found & 0x8080'8080'8080'8080) == 0;
  }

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
