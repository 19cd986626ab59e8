#include "learning/base/numbers.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

constexpr parsed_number malformed{.status = number_status::malformed};

/// The least magnitude that rounds to infinity in float32.
constexpr double float_overflow = 0x1.ffffffp127;

bool is_missing(std::string_view text) {
  if (text.empty() || text == "?")
    return true;
  // C's printf writes the sign of a NaN.
  const std::string word = text.size() <= 4 ? lower_case(text) : "";
  return word == "na" || word == "nan" || word == "-nan";
}

/// Whether a number that no double can hold is too small, and not too large.
bool underflows(std::string_view text) {
  const std::size_t exponent = std::min(text.find_first_of("eE"), text.size());
  const std::size_t point = std::min(text.find('.'), exponent);
  const double power = exponent < text.size()
                           ? std::strtod(std::string(text.substr(exponent + 1)).c_str(), nullptr)
                           : 0;
  return static_cast<double>(point) - static_cast<double>(text.find_first_not_of("0.")) + power < 0;
}

/// Reads `digits[.digits]` if it is short. Both the digits and the power of ten are then exact as
/// doubles, so their quotient is correctly rounded.
bool parse_short(std::string_view text, parsed_number& out) {
  static constexpr std::array powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  if (text.empty() || text.size() >= powers.size() || !absl::ascii_isdigit(text.front()))
    return false;
  std::int64_t digits = 0;
  std::size_t point = std::string_view::npos;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (absl::ascii_isdigit(text[index]))
      digits = digits * 10 + (text[index] - '0');
    else if (text[index] == '.' && point == std::string_view::npos)
      point = index;
    else
      return false;
  }
  out.value = static_cast<double>(digits) /
              powers[point == std::string_view::npos ? 0 : text.size() - 1 - point];
  out.mark = point == std::string_view::npos ? '\0' : '.';
  return true;
}

/// `text` has no sign, and a point for its mark.
parsed_number parse_magnitude(std::string_view text) {
  if (text.empty() || !(absl::ascii_isdigit(text.front()) || text.front() == '.'))
    return malformed;
  parsed_number result;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), result.value);
  if (end != text.end())
    return malformed;
  if (problem != std::errc{} ? !underflows(text) : result.value >= float_overflow)
    result.status = number_status::too_large;
  result.mark = text.find('.') == std::string_view::npos ? '\0' : '.';
  return result;
}

/// Whether the part before the decimal mark is like `12,345,678`.
bool is_grouped(std::string_view whole, char divider) {
  for (std::size_t index = 0; index < whole.size(); ++index) {
    const bool divides = (whole.size() - index) % 4 == 0;
    if (divides ? whole[index] != divider : !absl::ascii_isdigit(whole[index]))
      return false;
  }
  return absl::ascii_isdigit(whole.front()) && whole.front() != '0';
}

parsed_number parse_local_magnitude(std::string_view text, decimal_style style) {
  const char mark = style == decimal_style::grouped_point ? '.' : ',';
  const char divider = mark == '.' ? ',' : '.';
  const std::string_view whole = text.substr(0, text.find(mark));
  if (text.find(divider, whole.size()) != std::string_view::npos)
    return malformed;
  if (whole.find(divider) != std::string_view::npos &&
      (style == decimal_style::either || !is_grouped(whole, divider)))
    return malformed;
  std::string plain(text);
  std::erase(plain, divider);
  std::ranges::replace(plain, mark, '.');
  parsed_number result = parse_magnitude(plain);
  result.mark = result.mark == 0 ? '\0' : mark;
  return result;
}

}  // namespace

parsed_number parse_any_number(std::string_view text, decimal_style style) {
  const bool negative = text.starts_with('-');
  const std::string_view magnitude = text.substr(negative || text.starts_with('+') ? 1 : 0);
  if (magnitude.empty() || magnitude.front() > '9')
    return is_missing(text) ? parsed_number{.status = number_status::missing} : malformed;
  parsed_number result;
  if (style == decimal_style::grouped_comma || !parse_short(magnitude, result)) {
    const bool plain = style == decimal_style::point || (style != decimal_style::grouped_comma &&
                                                         text.find(',') == std::string_view::npos);
    result = plain ? parse_magnitude(magnitude) : parse_local_magnitude(magnitude, style);
  }
  // `-0` and `0` must give the same bits.
  if (negative)
    result.value = 0 - result.value;
  return result;
}

bool is_grouped_number(std::string_view text) {
  return parse_number(text, decimal_style::grouped_point).status == number_status::fine ||
         parse_number(text, decimal_style::grouped_comma).status == number_status::fine;
}

bool parse_index(std::string_view text, std::uint64_t& out) {
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), out);
  return end == text.end() && problem == std::errc{};
}

}  // namespace troupe::internal
