#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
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

/// Reads 1 to 8 digits, and returns false for any other text. It has no loop, since the processor
/// could not foresee where one ends.
inline bool parse_few_digits(std::string_view text, std::uint32_t& out) {
  const std::size_t size = text.size();
  if (size - 1 < 3) {
    // Of fewer than three digits some are read twice, and count once.
    static constexpr std::array<std::uint32_t, 4> first_worth{0, 0, 10, 100};
    static constexpr std::array<std::uint32_t, 4> middle_worth{0, 0, 0, 10};
    const auto digit = [text](std::size_t place) {
      return static_cast<unsigned char>(text[place]) - 0x30U;
    };
    out = digit(0) * first_worth[size] + digit(size / 2) * middle_worth[size] + digit(size - 1);
    return digit(0) <= 9 && digit(size / 2) <= 9 && digit(size - 1) <= 9;
  }
  if (size - 4 > 4)
    return false;
  const auto four_digits = [text](std::size_t place) -> std::uint64_t {
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, text.data() + place, sizeof bytes);
    return bytes ^ 0x3030'3030U;
  };
  // A digit in each byte, after leading zeros. Neighbours are then joined, three times over.
  const std::uint64_t digits = four_digits(0) << (64 - 8 * size) | four_digits(size - 4) << 32U;
  const std::uint64_t pairs = (digits * 10 + (digits >> 8U)) & 0x00FF'00FF'00FF'00FF;
  const std::uint64_t fours = (pairs * 100 + (pairs >> 16U)) & 0x0000'FFFF'0000'FFFF;
  out = static_cast<std::uint32_t>(fours * 10'000 + (fours >> 32U));
  return (((digits + 0x7676'7676'7676'7676) | digits) & 0x8080'8080'8080'8080) == 0;
}

/// Reads trimmed text of the form `[+-]digits[.digits][e[+-]digits]`, correctly rounded.
inline parsed_number parse_number(std::string_view text, decimal_style style) {
  // Most cells of a click log are small counts.
  std::uint32_t whole = 0;
  return parse_few_digits(text, whole) ? parsed_number{static_cast<double>(whole)}
                                       : parse_any_number(text, style);
}

/// Whether it is a number in one of the grouped styles.
bool is_grouped_number(std::string_view text);

/// Reads nothing but digits. Returns false for other text, or a number beyond 64 bits.
bool parse_index(std::string_view text, std::uint64_t& out);

}  // namespace troupe::internal
