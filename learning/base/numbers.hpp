#pragma once

#include <cstdint>
#include <string_view>

namespace troupe::internal {

/// How a file writes its numbers.
enum class decimal_style : std::uint8_t {
  point,          ///< `1234.5`
  either,         ///< `1234.5` or `1234,5`, though a file must keep to one.
  grouped_point,  ///< `1234.5` or `1,234.5`
  grouped_comma,  ///< `1234,5` or `1.234,5`
};

enum class number_status : std::uint8_t {
  fine,
  missing,    ///< Empty, `?`, `NA` or `NaN`, in any case.
  too_large,  ///< For float32.
  malformed,
};

struct parsed_number {
  double value = 0;
  number_status status = number_status::fine;
  /// The decimal mark that it had, or 0.
  char mark = 0;
};

parsed_number parse_any_number(std::string_view text, decimal_style style);

/// Reads trimmed text of the form `[+-]digits[.digits][e[+-]digits]`, correctly rounded.
inline parsed_number parse_number(std::string_view text, decimal_style style) {
  // Most cells of a click log are small counts.
  std::uint32_t whole = 0;
  if (text.empty() || text.size() > 9)
    return parse_any_number(text, style);
  for (const char digit : text) {
    if (digit < '0' || digit > '9')
      return parse_any_number(text, style);
    whole = whole * 10 + static_cast<std::uint32_t>(digit - '0');
  }
  return {static_cast<double>(whole)};
}

/// Whether it is a number in one of the grouped styles.
bool is_grouped_number(std::string_view text);

/// Reads nothing but digits. Returns false for other text, or a number beyond 64 bits.
bool parse_index(std::string_view text, std::uint64_t& out);

}  // namespace troupe::internal
