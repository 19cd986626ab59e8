#include "config/json_values.hpp"

#include <cmath>
#include <limits>

#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// Such as `an integer from 1 to 8`. An end that is only the type's own limit goes unsaid.
template <class Number>
std::string describe_range(std::string_view kind, bounds<Number> allowed) {
  const bounds<Number> widest;
  const bool has_least = allowed.least != widest.least;
  const bool has_most = allowed.most != widest.most;
  if (has_least && has_most)
    return fmt::format("{} from {} to {}", kind, allowed.least, allowed.most);
  if (has_least)
    return fmt::format("{} of at least {}", kind, allowed.least);
  if (has_most)
    return fmt::format("{} of at most {}", kind, allowed.most);
  return std::string(kind);
}

bool is_whole(const json& value) {
  return value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
}

bool fits_64_bits(const json& whole) {
  if (whole.is_number_unsigned())
    return whole.get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  return whole.is_number_integer() || std::abs(whole.get<double>()) < 0x1p63;
}

}  // namespace

error mismatch(const json& value, std::string_view path, std::string_view expected) {
  return bad_input("{}: expected {}, found {}", path, expected, describe(value));
}

bool as_boolean(const json& value, std::string_view path) {
  if (!value.is_boolean())
    throw mismatch(value, path, "true or false");
  return value.get<bool>();
}

std::string as_text(const json& value, std::string_view path) {
  if (!value.is_string())
    throw mismatch(value, path, "text in quotes");
  return value.get<std::string>();
}

std::int64_t as_integer(const json& value, std::string_view path, bounds<std::int64_t> allowed) {
  if (is_whole(value)) {
    if (!fits_64_bits(value))
      throw mismatch(value, path,
                     fmt::format("an integer from {} to {}", allowed.least, allowed.most));
    const auto result = value.get<std::int64_t>();
    if (result >= allowed.least && result <= allowed.most)
      return result;
  }
  throw mismatch(value, path, describe_range("an integer", allowed));
}

double as_number(const json& value, std::string_view path, bounds<double> allowed) {
  if (!value.is_number() || value.get<double>() < allowed.least ||
      value.get<double>() > allowed.most)
    throw mismatch(value, path, describe_range("a number", allowed));
  // Adding zero turns -0 into 0, so that both have one canonical spelling.
  return value.get<double>() + 0.0;
}

duration as_duration(const json& value, std::string_view path) {
  if (!value.is_string())
    throw mismatch(value, path, R"(a duration with its unit, such as "30s" or "500ms")");
  const auto result = parse_duration(value.get<std::string>(), path);
  if (result == duration::zero())
    throw mismatch(value, path, "a positive duration");
  return result;
}

}  // namespace troupe::internal
