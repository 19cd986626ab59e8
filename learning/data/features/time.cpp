#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "learning/data/features/feature.hpp"
#include "learning/data/key_hash.hpp"

namespace troupe::internal {
namespace {

enum class time_part : std::uint8_t { hour, weekday, day, month };

namespace time_keys {
constexpr choice_option part{
    "part",
    "The hour from 0, the weekday from 0 for Monday, the day of the month, or the month from 1.",
    {"hour", "weekday", "day", "month"}};
constexpr choice_option unit{
    "unit",
    "What a time that is a number counts since 1970, or what its digits spell, or spreadsheet for "
    "Excel's days. By default its size says.",
    {"seconds", "milliseconds", "microseconds", "nanoseconds", "yyyymmdd", "yymmddhh",
     "spreadsheet"},
    optional_key};
}  // namespace time_keys

unsigned part_of_time(instant time, time_part part) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  if (part == time_part::hour)
    return static_cast<unsigned>((time - midnight) / std::chrono::hours(1));
  if (part == time_part::weekday)
    return std::chrono::weekday(midnight).iso_encoding() - 1;
  const std::chrono::year_month_day date(midnight);
  return part == time_part::day ? static_cast<unsigned>(date.day())
                                : static_cast<unsigned>(date.month());
}

class time_feature final : public feature {
 public:
  time_feature(feature_origin origin, section& options)
      : feature(std::move(origin)), time_part_(time_keys::part.read_as<time_part>(options)) {
    read_column(options, false);
    read_table_options(options);
    if (options.has(time_keys::unit))
      unit_ = time_keys::unit.read_as<time_unit>(options);
  }

  feature_kind kind() const override { return feature_kind::field; }
  bool stores_key() const override { return true; }
  std::string describe() const override { return "a key for each " + meaning(); }

  std::string meaning() const override {
    return std::string(time_keys::part.choices.begin()[static_cast<std::size_t>(time_part_)]);
  }

  void extract(extraction& rows) const override {
    const column_cells& cells = rows.columns[first_column(rows)];
    rows.for_each_row(first_column(rows), [&](std::size_t row) {
      const std::optional<instant> time = cells.time(cells.single(row), unit_);
      const std::string text = time ? std::to_string(part_of_time(*time, time_part_)) : "";
      rows.fixed_of(row)[place().word] = hash_key(text, place().seed);
      rows.note_text(row, place().number, text);
    });
  }

 private:
  std::string options_json() const override { return fmt::format(R"(,"part":"{}")", meaning()); }

  std::string other_json() const override {
    return unit_ ? fmt::format(R"(,"unit":"{}")",
                               time_keys::unit.choices.begin()[static_cast<std::size_t>(*unit_)])
                 : "";
  }

  time_part time_part_;
  std::optional<time_unit> unit_;
};

}  // namespace

feature_type time_feature_type() {
  return {
      .name = "time",
      .description = "One key for a part of a date or a timestamp.",
      .options = {feature_column_option, time_keys::part, time_keys::unit, feature_table_options},
      .make = make_feature<time_feature>};
}

}  // namespace troupe::internal
