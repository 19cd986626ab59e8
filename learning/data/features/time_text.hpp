#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::internal {

/// In UTC, or else as the clocks showed it where no zone is given.
using instant = std::chrono::sys_time<std::chrono::microseconds>;

/// What a time that is a number counts.
enum class time_unit : std::uint8_t {
  seconds,
  milliseconds,
  microseconds,
  nanoseconds,
  digits,        ///< It spells a date, and perhaps a time: `20240131` to `20240131235959`.
  short_digits,  ///< It spells two digits of a year, the month, the day and the hour: `14102123`.
  spreadsheet,   ///< Days since 30 December 1899.
};

enum class time_status : std::uint8_t { fine, malformed, needs_day_first, needs_unit };

struct parsed_time {
  instant value;
  time_status status = time_status::fine;
};

/// Reads a trimmed date with or without a time of day, such as `2024-01-31T10:00:00+01:00`,
/// `31/01/2024 10:00` or `Jan 31, 2024 10:00 PM`.
parsed_time parse_time(std::string_view text, std::optional<bool> day_first);

/// Without a unit, it is the one that gives a year from 1973 to 5138, or as long before 1970.
parsed_time time_of_number(std::int64_t whole, double fraction, std::optional<time_unit> unit);

/// Whether it lies in the years 1 to 9999.
bool is_in_calendar(instant time);

/// As pandas writes it: `2024-01-31`, or `2024-01-31 10:00:00` with any fraction.
std::string spell_time(instant time, bool with_clock);

}  // namespace troupe::internal
