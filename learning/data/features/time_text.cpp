#include "learning/data/features/time_text.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <span>

#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

namespace chrono = std::chrono;

constexpr parsed_time no_time{.status = time_status::malformed};

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 10> filler_words{"t",  "at", "of", "st",  "nd",
                                                        "rd", "th", "z",  "utc", "gmt"};

/// Digits as they were written.
struct written_number {
  std::int64_t value = 0;
  std::size_t digits = 0;
};

bool is_time_word(std::string_view word, std::string_view lower) {
  return absl::EqualsIgnoreCase({word.data(), word.size()}, {lower.data(), lower.size()});
}

/// The place from 1 of the name that begins with these three or more letters, or 0.
std::size_t find_calendar_name(std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find_if(names, [word](std::string_view name) {
    return word.size() >= 3 && is_time_word(word, name.substr(0, word.size()));
  });
  return found == names.end() ? 0 : found - names.begin() + 1;
}

/// As POSIX reads two digits.
std::int64_t full_year(written_number year) {
  return year.digits > 2 ? year.value : year.value + (year.value < 69 ? 2000 : 1900);
}

parsed_time midnight_of(std::int64_t year, std::int64_t month, std::int64_t day) {
  if (year < 1 || year > 9999 || month > 12 || day > 31)
    return no_time;
  const chrono::year_month_day date{chrono::year(static_cast<int>(year)),
                                    chrono::month(static_cast<unsigned>(month)),
                                    chrono::day(static_cast<unsigned>(day))};
  return date.ok() ? parsed_time{chrono::sys_days(date)} : no_time;
}

/// Nothing if no clock shows that. A leap second counts as the one before it.
std::optional<chrono::seconds> time_of_day(std::int64_t hour, std::int64_t minute,
                                           std::int64_t second) {
  if (hour > 23 || minute > 59 || second > 60)
    return std::nullopt;
  return chrono::seconds(3600 * hour + 60 * minute + std::min<std::int64_t>(second, 59));
}

/// `YYYYMMDD` and then perhaps hours, minutes and seconds.
parsed_time time_of_digits(std::int64_t number) {
  const std::size_t digits = fmt::format_int(number).size();
  if (number < 0 || digits < 8 || digits > 14 || digits % 2 != 0)
    return no_time;
  for (std::size_t padded = digits; padded < 14; ++padded)
    number *= 10;
  const auto pair = [number](std::int64_t place) { return number / place % 100; };
  const parsed_time date = midnight_of(number / 10'000'000'000, pair(100'000'000), pair(1'000'000));
  const auto clock = time_of_day(pair(10'000), pair(100), pair(1));
  return date.status == time_status::fine && clock ? parsed_time{date.value + *clock} : no_time;
}

/// Takes a text apart into a date's numbers, a month's name and a time of day, in any order.
class time_parser {
 public:
  explicit time_parser(std::string_view text) : rest_(text) {}

  parsed_time parse(std::optional<bool> day_first) {
    while (!rest_.empty()) {
      if (!take_part())
        return no_time;
    }
    parsed_time time = month_ != 0 ? date_with_name() : date_of_numbers(day_first);
    time.value += clock_.value_or(chrono::microseconds{});
    return time.status != time_status::fine || is_in_calendar(time.value) ? time : no_time;
  }

 private:
  bool has_date() const { return count_ >= (month_ != 0 ? 2U : 3U); }

  bool take_part() {
    if (absl::ascii_isdigit(rest_.front()))
      return take_numbers();
    return absl::ascii_isalpha(rest_.front()) ? take_name() : take_mark(" ,./-_") != 0;
  }

  /// The mark that it took, or 0.
  char take_mark(std::string_view marks) {
    if (rest_.empty() || marks.find(rest_.front()) == std::string_view::npos)
      return 0;
    const char mark = rest_.front();
    rest_.remove_prefix(1);
    return mark;
  }

  written_number take_number() {
    written_number number;
    for (; !rest_.empty() && absl::ascii_isdigit(rest_.front()); rest_.remove_prefix(1)) {
      if (++number.digits <= 18)
        number.value = 10 * number.value + (rest_.front() - '0');
    }
    return number;
  }

  /// Takes the word if it comes next, after any spaces.
  bool take_word(std::string_view lower) {
    const std::string_view next =
        rest_.substr(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!is_time_word(next.substr(0, lower.size()), lower) ||
        (next.size() > lower.size() && absl::ascii_isalpha(next[lower.size()])))
      return false;
    rest_ = next.substr(lower.size());
    return true;
  }

  bool take_name() {
    const auto* const end =
        std::ranges::find_if_not(rest_, [](char byte) { return absl::ascii_isalpha(byte); });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (std::ranges::any_of(filler_words, [word](auto each) { return is_time_word(word, each); }) ||
        find_calendar_name(word, weekday_names) != 0)
      return true;
    if (month_ != 0)
      return false;
    month_ = static_cast<std::int64_t>(find_calendar_name(word, month_names));
    return month_ != 0;
  }

  bool take_numbers() {
    const written_number number = take_number();
    if (number.digits <= 2 && take_mark(":") != 0) {
      const written_number minute = take_number();
      const written_number second = take_mark(":") != 0 ? take_number() : written_number{0, 2};
      return minute.digits == 2 && second.digits == 2 &&
             end_clock(number.value, minute.value, second.value);
    }
    if (number.digits == 8 && count_ == 0) {
      numbers_ = {
          {{number.value / 10'000, 4}, {number.value / 100 % 100, 2}, {number.value % 100, 2}}};
      count_ = numbers_.size();
      return true;
    }
    if (!has_date()) {
      numbers_.at(count_++) = number;
      // Web servers write `31/Jan/2024:10:00:00`.
      take_mark(":");
      return number.digits <= 2 || number.digits == 4;
    }
    if (number.digits == 6)
      return end_clock(number.value / 10'000, number.value / 100 % 100, number.value % 100);
    if (number.digits == 4)
      return end_clock(number.value / 100, number.value % 100, 0);
    // The end of `2024-01-31_10-05` is hardly a zone.
    return number.digits <= 2 && !rest_.starts_with('-') && end_clock(number.value, 0, 0);
  }

  /// Takes what may follow the seconds: their fraction, the half of the day, and the zone.
  bool end_clock(std::int64_t hour, std::int64_t minute, std::int64_t second) {
    written_number fraction;
    if (rest_.size() >= 2 && absl::ascii_isdigit(rest_[1]) && take_mark(".,") != 0)
      fraction = take_number();
    for (fraction.digits = std::min<std::size_t>(fraction.digits, 18); fraction.digits != 6;) {
      fraction = fraction.digits < 6 ? written_number{fraction.value * 10, fraction.digits + 1}
                                     : written_number{fraction.value / 10, fraction.digits - 1};
    }
    const bool is_afternoon = take_word("pm") || take_word("p.m.");
    if (is_afternoon || take_word("am") || take_word("a.m.")) {
      if (hour > 12)
        return false;
      hour = hour % 12 + (is_afternoon ? 12 : 0);
    }
    const auto shown = time_of_day(hour, minute, second);
    const auto offset = take_zone();
    if (clock_ || !shown || !offset)
      return false;
    clock_ = *shown + chrono::microseconds(fraction.value) - *offset;
    return true;
  }

  /// How far the zone is ahead of UTC. Nothing if it is malformed.
  std::optional<chrono::seconds> take_zone() {
    if (!take_word("utc"))
      take_word("gmt");
    const std::size_t sign = std::min(rest_.find_first_not_of(' '), rest_.size());
    if (sign + 1 >= rest_.size() || (rest_[sign] != '+' && rest_[sign] != '-') ||
        !absl::ascii_isdigit(rest_[sign + 1]))
      return chrono::seconds{};
    const int direction = rest_[sign] == '+' ? 1 : -1;
    rest_.remove_prefix(sign + 1);
    written_number hours = take_number();
    written_number minutes = take_mark(":") != 0 ? take_number() : written_number{};
    if (hours.digits == 4) {
      minutes = {hours.value % 100, 2};
      hours = {hours.value / 100, 2};
    }
    // The offset says all that a name after it could: `+01:00[Europe/Paris]`, `+0100 (CET)`.
    if (rest_.find_first_of("0123456789") == std::string_view::npos && has_date())
      rest_ = {};
    const auto offset = time_of_day(hours.value, minutes.value, 0);
    return offset && hours.digits <= 2 ? std::optional{direction * *offset} : std::nullopt;
  }

  parsed_time date_with_name() const {
    const auto [first, second, unused] = numbers_;
    if (count_ != 2)
      return no_time;
    return first.digits == 4 ? midnight_of(first.value, month_, second.value)
                             : midnight_of(full_year(second), month_, first.value);
  }

  parsed_time date_of_numbers(std::optional<bool> day_first) const {
    const auto [first, second, third] = numbers_;
    if (count_ != 3)
      return no_time;
    if (first.digits == 4)
      return midnight_of(first.value, second.value, third.value);
    const parsed_time by_day = midnight_of(full_year(third), second.value, first.value);
    const parsed_time by_month = midnight_of(full_year(third), first.value, second.value);
    if (day_first)
      return *day_first ? by_day : by_month;
    if (by_day.status != time_status::fine && by_month.status != time_status::fine)
      return no_time;
    // A year of two digits could come first as well.
    if (third.digits != 4 || (by_day.status == by_month.status && first.value != second.value))
      return {.status = time_status::needs_day_first};
    return by_day.status == time_status::fine ? by_day : by_month;
  }

  std::string_view rest_;
  std::array<written_number, 3> numbers_{};
  std::size_t count_ = 0;
  /// From its name, or 0.
  std::int64_t month_ = 0;
  /// Since the date's midnight in UTC.
  std::optional<chrono::microseconds> clock_;
};

/// Nothing if the number's size leaves it open.
std::optional<time_unit> unit_by_size(std::int64_t number) {
  const double size = std::abs(static_cast<double>(number));
  const fmt::format_int written(number);
  const std::string_view century = std::string_view(written.data(), written.size()).substr(0, 2);
  if ((century == "19" || century == "20") && time_of_digits(number).status == time_status::fine)
    return size < 1e8 || size >= 1e13 ? std::optional{time_unit::digits} : std::nullopt;
  if (size < 1e8)
    return std::nullopt;
  if (size < 1e14)
    return size < 1e11 ? time_unit::seconds : time_unit::milliseconds;
  return size < 1e17 ? time_unit::microseconds : time_unit::nanoseconds;
}

}  // namespace

parsed_time parse_time(std::string_view text, std::optional<bool> day_first) {
  if (is_ascii(text))
    return time_parser(text).parse(day_first);
  // Java and browsers put a narrow space before `PM`.
  const std::string plain =
      absl::StrReplaceAll({text.data(), text.size()}, {{"\u202F", " "}, {"\u00A0", " "}});
  return time_parser(plain).parse(day_first);
}

parsed_time time_of_number(std::int64_t whole, double fraction, std::optional<time_unit> unit) {
  unit = unit ? unit : unit_by_size(whole);
  if (!unit)
    return {.status = time_status::needs_unit};
  if (unit == time_unit::digits)
    return fraction == 0 ? time_of_digits(whole) : no_time;
  if (unit == time_unit::short_digits)
    return fraction == 0 && whole >= 0 && whole < 100'000'000
               ? time_of_digits(2'000'000'000 + whole)
               : no_time;
  if (unit == time_unit::spreadsheet) {
    constexpr double days_to_1970 = 25'569;
    // A fraction of a day is seldom exact, and 00:59:59.99 would be in another hour.
    const double days = std::clamp(static_cast<double>(whole) - days_to_1970 + fraction, -1e7, 1e7);
    return time_of_number(std::llround(days * 86'400), 0, time_unit::seconds);
  }
  if (unit == time_unit::nanoseconds)
    return {instant(chrono::floor<chrono::microseconds>(chrono::nanoseconds(whole)))};
  const std::int64_t scale = std::array{1'000'000, 1'000, 1}.at(static_cast<std::size_t>(*unit));
  if (std::abs(static_cast<double>(whole)) * static_cast<double>(scale) > 1e18)
    return no_time;
  const instant time(
      chrono::microseconds(whole * scale + std::llround(fraction * static_cast<double>(scale))));
  return is_in_calendar(time) ? parsed_time{time} : no_time;
}

bool is_in_calendar(instant time) {
  return time >= chrono::sys_days(chrono::year(1) / 1 / 1) &&
         time < chrono::sys_days(chrono::year(10'000) / 1 / 1);
}

std::string spell_time(instant time, bool with_clock) {
  // The standard calendar ends in the year 32767.
  const std::int64_t microseconds = time.time_since_epoch().count();
  const std::int64_t fraction = microseconds % 1'000'000;
  const absl::CivilSecond civil =
      absl::CivilSecond(1970) + (microseconds / 1'000'000 - (fraction < 0 ? 1 : 0));
  std::string text = fmt::format("{:04}-{:02}-{:02}", civil.year(), civil.month(), civil.day());
  if (with_clock)
    text += fmt::format(" {:02}:{:02}:{:02}", civil.hour(), civil.minute(), civil.second());
  if (fraction != 0)
    text += fmt::format(".{:06}", fraction < 0 ? fraction + 1'000'000 : fraction);
  return text;
}

}  // namespace troupe::internal
