#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "config/names.hpp"
#include "learning/data/features/time_text.hpp"
#include "learning/init/column_choice.hpp"

namespace troupe::internal {
namespace {

constexpr instant start_of_year(int year) {
  return std::chrono::sys_days(std::chrono::year(year) / 1 / 1);
}

/// A way to write times as numbers, and the years in which numbers are taken for such.
struct time_notation {
  time_unit unit;
  std::string_view name;
  int first_year;
  /// Whether it is so unlikely by chance that the column's name need not speak of time.
  bool is_evident;
};

constexpr std::array time_notations{
    time_notation{time_unit::digits, "yyyymmdd", 1900, true},
    time_notation{time_unit::short_digits, "yymmddhh", 2005, false},
    time_notation{time_unit::seconds, "seconds", 1990, true},
    time_notation{time_unit::milliseconds, "milliseconds", 1990, true},
    time_notation{time_unit::microseconds, "microseconds", 1990, true},
    time_notation{time_unit::nanoseconds, "nanoseconds", 1990, true},
    time_notation{time_unit::spreadsheet, "spreadsheet", 1980, false},
};

/// A column's values as times.
struct read_times {
  /// For each value. Nothing for one that is missing or no time.
  std::vector<std::optional<instant>> by_value;
  std::vector<std::string> others;
  instant first = instant::max();
  instant last = instant::min();
};

/// Nothing unless all but a few values are times.
template <class Parse>
std::optional<read_times> read_as_times(const column_profile& column, Parse parse) {
  read_times times{.by_value = {std::nullopt}};
  for (const distinct_value& value : column.distinct()) {
    const parsed_time parsed = parse(value);
    times.by_value.emplace_back();
    if (parsed.status == time_status::fine) {
      times.by_value.back() = parsed.value;
      times.first = std::min(times.first, parsed.value);
      times.last = std::max(times.last, parsed.value);
    } else {
      times.others.push_back(value.text);
    }
    if (times.others.size() > most_missing_words)
      return std::nullopt;
  }
  return 4 * times.others.size() < column.distinct().size() ? std::optional{times} : std::nullopt;
}

bool has_name_of_time(const column_profile& column) {
  return column.is_named("time timestamp ts date datetime dt day hour epoch created updated") ||
         column.name_ends_in("at on");
}

std::optional<read_times> read_time_texts(const column_profile& column,
                                          std::optional<bool> day_first) {
  // A version such as 10.1.12 would pass for a date too.
  const auto is_version = [](const std::string& text) {
    return text.size() <= 8 && std::ranges::count(text, '.') == 2;
  };
  if (column.words.empty() ||
      (std::ranges::all_of(column.words, is_version) && !has_name_of_time(column)))
    return std::nullopt;
  return read_as_times(column, [&](const distinct_value& value) {
    return value.is_number() ? parsed_time{.status = time_status::malformed}
                             : parse_time(value.text, day_first);
  });
}

std::optional<read_times> read_time_numbers(const column_profile& column,
                                            const time_notation& notation) {
  const bool is_named = has_name_of_time(column);
  // Durations such as `time_on_site` are as large as a spreadsheet's days.
  const bool may_be = notation.unit == time_unit::spreadsheet
                          ? column.is_named("date datetime timestamp created updated")
                          : is_named || notation.is_evident;
  if (!may_be)
    return std::nullopt;
  auto times = read_as_times(column, [&](const distinct_value& value) {
    if (!(std::abs(value.number) < 0x1p63))
      return parsed_time{.status = time_status::malformed};
    const double whole = std::floor(value.number);
    parsed_time parsed =
        time_of_number(static_cast<std::int64_t>(whole), value.number - whole, notation.unit);
    if (parsed.value < start_of_year(notation.first_year) || parsed.value > start_of_year(2050))
      parsed.status = time_status::malformed;
    return parsed;
  });
  // `data.missing` holds for all columns, so it cannot take a number such as 0.
  if (times && times->others.size() > column.words.size())
    return std::nullopt;
  const bool is_plausible = is_named || notation.unit == time_unit::digits ||
                            (times && times->last - times->first < std::chrono::years(15));
  return is_plausible ? times : std::nullopt;
}

/// Whether the rows are a log: each has a time, and hardly any is earlier than the one before.
bool is_sorted_by(const column_profile& column, const read_times& times) {
  if (column.missing_rows() > 0 || !times.others.empty() || column.distinct().size() < 20)
    return false;
  std::array<std::size_t, 2> steps{};
  for (std::size_t row = 1; row < column.rows(); ++row) {
    const auto before = times.by_value[column.codes[row - 1]];
    const auto now = times.by_value[column.codes[row]];
    steps[now > before ? 1 : 0] += now != before ? 1 : 0;
  }
  return 100 * std::ranges::min(steps) <= std::ranges::max(steps);
}

/// Takes the parts that come round again, since others say nothing of later rows.
column_choice choose_parts(const column_profile& column, const read_times& times,
                           std::string_view unit) {
  namespace chrono = std::chrono;
  std::set<chrono::hours> hours;
  std::set<unsigned> weekdays;
  for (const std::optional<instant>& time : times.by_value) {
    if (time) {
      const auto day = chrono::floor<chrono::days>(*time);
      hours.insert(chrono::floor<chrono::hours>(*time - day));
      weekdays.insert(chrono::weekday(day).c_encoding());
    }
  }
  column_choice choice{
      .reason = fmt::format("times from {} to {}", spell_time(times.first, false).substr(0, 10),
                            spell_time(times.last, false).substr(0, 10)),
      .orders_rows = is_sorted_by(column, times),
      .missing_words = times.others};
  const auto add = [&](std::string_view part, bool varies, chrono::days period) {
    if (!varies || times.last - times.first < period * 3 / 2)
      return;
    const std::string options = unit.empty() ? "" : fmt::format(R"(, "unit": "{}")", unit);
    choice.features.push_back(
        {"time", fmt::format(R"(, "part": "{}"{})", part, options), fmt::format("_{}", part)});
  };
  add("hour", hours.size() > 1, chrono::days(1));
  add("weekday", weekdays.size() > 1, chrono::days(7));
  add("month", true, chrono::days(365));
  if (choice.features.empty()) {
    choice.reason = "left out: " + choice.reason + ", too short a span for a pattern to recur";
    choice.missing_words.clear();
  }
  return choice;
}

}  // namespace

std::optional<column_choice> choose_for_times(const column_profile& column,
                                              const choice_context& context) {
  if (const auto times = read_time_texts(column, context.notation.day_first))
    return choose_parts(column, *times, {});
  if (!column.holds_numbers() || has_name_of_id(column) || column.has_lost_digits)
    return std::nullopt;
  for (const time_notation& notation : time_notations) {
    if (const auto times = read_time_numbers(column, notation))
      return choose_parts(column, *times, notation.name);
  }
  return std::nullopt;
}

std::optional<bool> find_day_first(std::span<const column_profile> columns) {
  const column_profile* ambiguous = nullptr;
  for (const column_profile& column : columns) {
    const auto failures = [&](std::optional<bool> day_first) {
      const auto times = read_time_texts(column, day_first);
      return times ? times->others.size() : SIZE_MAX;
    };
    const std::size_t with_day_first = failures(true);
    const std::size_t with_month_first = failures(false);
    if (with_day_first != with_month_first)
      return with_day_first < with_month_first;
    if (ambiguous == nullptr && with_day_first < failures(std::nullopt))
      ambiguous = &column;
  }
  if (ambiguous == nullptr)
    return std::nullopt;
  throw bad_input(
      "column \"{}\": dates such as \"{}\" are ambiguous; set data.day_first to true if they are "
      "day, month and year, or to false if the month comes first",
      excerpt(ambiguous->column->title()), excerpt(ambiguous->words.front()));
}

}  // namespace troupe::internal
