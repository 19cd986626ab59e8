#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/init/table_sample.hpp"

namespace troupe::internal {

/// So many distinct words among numbers or times are taken to stand for missing ones.
inline constexpr std::size_t most_missing_words = 3;

struct distinct_value {
  bool is_number() const { return !std::isnan(number); }

  /// As it would be hashed.
  std::string text;
  std::size_t rows = 0;
  /// NaN unless it is one.
  double number = NAN;
};

/// The values of a sampled column, counted.
struct column_profile {
  /// It refers to `sampled`.
  column_profile(const sampled_column& sampled, const cell_rules& rules, decimal_style style);

  std::size_t rows() const { return codes.size(); }
  std::size_t missing_rows() const { return values.front().rows; }
  std::size_t filled_rows() const { return rows() - missing_rows(); }

  /// The values that are not missing.
  std::span<const distinct_value> distinct() const { return std::span{values}.subspan(1); }

  double number_at(std::size_t row) const { return values[codes[row]].number; }

  /// Whether it has nothing but numbers, or many numbers and a few words such as `unknown`.
  bool holds_numbers() const;

  /// Whether its name has one of the lower-case words in `wanted`, which spaces separate. `userID`
  /// and `user_id` both have the words `user` and `id`.
  bool is_named(std::string_view wanted) const;
  bool name_ends_in(std::string_view wanted) const;

  const sampled_column* column;
  /// In the order of their first rows, after that which stands for all missing ones.
  std::vector<distinct_value> values;
  /// For each row, the place of its value.
  std::vector<std::uint32_t> codes;
  /// The places of the values that are numbers, in ascending order of those.
  std::vector<std::uint32_t> ascending;
  /// The values that are no numbers.
  std::vector<std::string> words;
  std::size_t number_rows = 0;
  bool has_fractions = false;
  /// Whether it has a long whole number that was written as a float, and so cannot be an id.
  bool has_lost_digits = false;
  std::vector<std::string> name_words;
};

}  // namespace troupe::internal
