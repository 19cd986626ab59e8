#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/base/numbers.hpp"
#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

extern const list_option missing_option;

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

  /// Replaces each cell by the text that is hashed, which is added to `storage` if it is new.
  /// `record` has all the bytes of the cells. Returns the first that is a rounded id, if any.
  std::optional<std::size_t> respell(std::span<std::string_view> cells, std::string_view record,
                                     decimal_style style, std::deque<std::string>& storage) const;

 private:
  parsed_number by_words(std::string_view text, decimal_style style, parsed_number parsed) const;
  bool lists(std::string_view text, decimal_style style) const;
  bool is_missing(std::string_view text, decimal_style style) const;

  reading_rules rules_;
  std::optional<std::vector<std::string>> listed_;
};

/// What is wrong with a text that is no `fine` number, and what to do.
std::string why_no_number(std::string_view text, decimal_style style);

/// Why a cell for which `respell` stopped is refused.
std::string why_rounded(std::string_view text);

}  // namespace troupe::internal
