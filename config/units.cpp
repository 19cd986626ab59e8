#include "config/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;

struct time_unit {
  std::string_view name;
  duration length;
};

constexpr std::array<time_unit, 7> time_units{
    {{"ns", 1ns}, {"us", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}}};

/// Removes and returns the longest start of `text` that is made of `characters`.
std::string_view take(std::string_view& text, std::string_view characters) {
  const auto taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

/// Removes a number and its unit from the start of `text`, and returns them as nanoseconds.
std::optional<double> take_term(std::string_view& text) {
  const auto digits = take(text, "0123456789.");
  take(text, " ");
  const auto name = take(text, "abcdefghijklmnopqrstuvwxyz");
  take(text, " ");
  double count = 0;
  const auto* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, count);
  const auto* unit = std::find_if(time_units.begin(), time_units.end(),
                                  [&](const time_unit& known) { return known.name == name; });
  if (parsed.ec != std::errc{} || parsed.ptr != end || unit == time_units.end())
    return {};
  return count * static_cast<double>(unit->length.count());
}

/// `3m20s`, or `3m` when nothing is left over.
std::string two_units(std::int64_t count, char large_unit, char small_unit) {
  if (count % 60 == 0)
    return fmt::format("{}{}", count / 60, large_unit);
  return fmt::format("{}{}{}{}", count / 60, large_unit, count % 60, small_unit);
}

}  // namespace

duration parse_duration(std::string_view text, std::string_view setting) {
  // Far from overflow, even when added to a clock's reading.
  constexpr duration longest = 24h * 365;
  double nanoseconds = 0;
  auto rest = text;
  do {
    const auto term = take_term(rest);
    if (!term)
      throw bad_input("{}: \"{}\" is not a duration; write it as in 500ms, 30s, 10m or 1.5h",
                      setting, excerpt(text));
    nanoseconds += *term;
  } while (!rest.empty());
  if (nanoseconds > static_cast<double>(longest.count()))
    throw bad_input("{}: {} is longer than a year", setting, excerpt(text));
  return duration(std::llround(nanoseconds));
}

std::uint64_t parse_size(std::string_view text, std::string_view setting) {
  auto rest = text;
  const auto digits = take(rest, "0123456789.");
  take(rest, " ");
  double bytes = 0;
  const auto* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, bytes);
  constexpr std::string_view prefixes = "kKmMgGtTpP";
  if (const auto prefix = rest.empty() ? prefixes.npos : prefixes.find(rest.front());
      prefix != prefixes.npos) {
    bytes = std::ldexp(bytes, static_cast<int>(10 * (prefix / 2 + 1)));
    rest.remove_prefix(rest.substr(1).starts_with('i') ? 2 : 1);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != end ||
      !(rest.empty() || rest == "B" || rest == "b"))
    throw bad_input("{}: \"{}\" is not a size; write it as in 64k, 256MB or 1.5 GiB", setting,
                    excerpt(text));
  if (bytes < 1 || bytes > 0x1p60)
    throw bad_input("{}: {} is not between 1 B and 1 EiB", setting, excerpt(text));
  return static_cast<std::uint64_t>(bytes);
}

std::string format_duration(duration value) {
  using std::chrono::round;
  if (value == 0ns)
    return "0s";
  if (value < 0ns)
    return fmt::format("-{}", format_duration(-std::max(value, -duration::max())));
  // Each limit is where rounding would reach the next unit.
  if (value < 1us)
    return fmt::format("{}ns", value.count());
  if (value < 999'500ns)
    return fmt::format("{}us", round<std::chrono::microseconds>(value).count());
  if (value < 999'500us)
    return fmt::format("{}ms", round<std::chrono::milliseconds>(value).count());
  if (value < 59'950ms)
    return fmt::format("{:g}s", static_cast<double>((value + 50ms) / 100ms) / 10);
  if (value < 3'599'500ms)
    return two_units(round<std::chrono::seconds>(value).count(), 'm', 's');
  return two_units((value / 1s + 30) / 60, 'h', 'm');
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double count = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; count >= 1023.95; ++unit)
    count /= 1024;
  return fmt::format("{:.1f} {}", count, units.at(unit));
}

}  // namespace troupe::internal
