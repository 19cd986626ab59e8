#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "learning/base/numbers.hpp"

namespace troupe::internal {

inline constexpr std::size_t most_classes = 65'536;
inline constexpr std::size_t most_class_bytes = 1024;

/// A label as it is compared. Numbers sort as numbers, and before texts.
struct label {
  label() = default;
  label(std::string_view written, parsed_number parsed);

  /// What a row has in place of one of several labels. It must not be compared.
  static label missing() {
    label none;
    none.number = std::numeric_limits<double>::quiet_NaN();
    return none;
  }

  bool is_missing() const { return std::isnan(number); }

  std::string spelling() const;

  /// Whether it lies between 0 and 1.
  bool is_fraction() const { return !is_text && number > 0 && number < 1; }

  auto operator<=>(const label&) const = default;

  bool is_text = false;
  double number = 0;
  /// Empty for a number in its shortest form.
  std::string text;
};

/// What `0` and `1`, `false` and `true`, and `no` and `yes` stand for, in any case.
std::optional<bool> truth_of(const label& name);

/// How often a label occurs, and where first.
struct label_occurrences {
  std::uint64_t rows = 0;
  std::uint64_t first_row = 0;
  std::string first_place;
};

using label_counts = std::map<label, label_occurrences>;

}  // namespace troupe::internal
