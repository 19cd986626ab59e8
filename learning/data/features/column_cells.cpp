#include "learning/data/features/column_cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/features/list_text.hpp"

namespace troupe::internal {
namespace {

namespace notation_keys {
constexpr boolean_option day_first{
    "day_first",
    "Whether 03/04/2024 is the 3rd of April. Without it, a date that could be either is refused.",
    optional_key};
constexpr text_option list_separator{
    "list_separator",
    "What stands between the values of a list in a text cell, for features without a separator.",
    optional_key};
}  // namespace notation_keys

constexpr std::size_t longest_list_separator = 8;

/// Beyond this, a number's text decides whether it fits in float32.
constexpr double safely_finite = 3e38;

cell_problem nested_problem() {
  return {
      "holds an object, a list of lists or another type that has no meaning as a feature; name "
      "one of its fields, as in a.b, or convert it"};
}

cell_problem misplaced_list_problem() {
  return {
      "holds a list where one value belongs; read it with a feature of type ids, sequence or "
      "vector"};
}

cell_problem too_long_problem() {
  return {
      fmt::format("the list has more than the limit of {} values; shorten it", most_list_values)};
}

cell_problem list_problem(list_status status, std::string_view text) {
  if (status == list_status::too_long)
    return too_long_problem();
  if (status == list_status::nested)
    return nested_problem();
  if (status == list_status::needs_separator) {
    return {fmt::format("\"{}\" may be one value or several; give the feature a separator, or set "
                        "data.list_separator",
                        excerpt(text)),
            false};
  }
  return {fmt::format("\"{}\" {}", excerpt(text),
                      status == list_status::abridged
                          ? "is a list that NumPy has shortened with \"...\"; write it again from "
                            "tolist(), or as Parquet"
                          : "begins as a list, but a quote, escape or bracket in it is incomplete; "
                            "correct it")};
}

cell_problem time_problem(time_status status, std::string_view text) {
  std::string_view reason =
      "is no date or time; write it like 2024-01-31 10:00:00, with any zone as an offset, or list "
      "it in data.missing";
  if (status == time_status::needs_day_first) {
    reason =
        "is ambiguous as a date; set data.day_first to true if it is day, month and year, or to "
        "false if the month comes first";
  } else if (status == time_status::needs_unit) {
    reason =
        "is ambiguous as a time; set the feature's unit to \"seconds\" or the like if it counts "
        "from 1970, to \"yyyymmdd\" or \"yymmddhh\" if it spells a date, or to \"spreadsheet\"";
  }
  return {fmt::format("\"{}\" {}", excerpt(text), reason), status == time_status::malformed};
}

double shortest_decimal(float value) {
  std::array<char, 32> digits{};
  double result = value;
  std::from_chars(digits.data(),
                  std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                std::chars_format::scientific)
                      .ptr,
                  result);
  return result;
}

}  // namespace

constinit const option_group cell_notation_options{notation_keys::day_first,
                                                   notation_keys::list_separator};

std::string read_list_separator(section& options, std::string_view key) {
  if (!options.has(key))
    return {};
  std::string separator = options.text(key);
  if (separator.empty() || separator.size() > longest_list_separator) {
    throw options.refuse(key, fmt::format("must have 1 to {} bytes, such as \"|\" or \" \"",
                                          longest_list_separator));
  }
  return separator;
}

void cell_notation::read(section& options) {
  if (options.has(notation_keys::day_first) || options.is_removed(notation_keys::day_first))
    day_first = notation_keys::day_first.find(options);
  if (options.has(notation_keys::list_separator) ||
      options.is_removed(notation_keys::list_separator))
    list_separator = read_list_separator(options, notation_keys::list_separator);
}

std::string cell_notation::to_json() const {
  std::string members = day_first ? fmt::format(R"(,"day_first":{})", *day_first) : "";
  if (!list_separator.empty())
    members += R"(,"list_separator":)" + json_string(list_separator);
  return members;
}

std::size_t column_cells::single_among_lists(std::size_t row) const {
  if (values_->shape_of(row) == cell_shape::nested)
    throw nested_problem();
  if (values_->shape_of(row) == cell_shape::list)
    throw misplaced_list_problem();
  return values_->values_of(row).first;
}

cell_list column_cells::list(std::size_t row, std::string_view separator,
                             list_storage& storage) const {
  const range values = values_->values_of(row);
  if (values_->shape_of(row) == cell_shape::nested)
    throw nested_problem();
  if (values.count > most_list_values)
    throw too_long_problem();
  if (values_->shape_of(row) == cell_shape::list)
    return {*this, values};
  std::string typed;
  const std::string_view cell = text(values.first, typed);
  if (rules_->is_missing(cell, style_))
    return {*this, {}};
  if (values_->type != value_type::text)
    return {*this, values};
  const list_status status =
      split_list(cell, separator.empty() ? notation_->list_separator : separator,
                 storage.items.texts, storage.unescaped);
  if (status > list_status::bracketed)
    throw list_problem(status, cell);
  const decimal_style inner = status == list_status::bracketed ? decimal_style::point : style_;
  return {{storage.items, inner, *rules_, *notation_}, {0, storage.items.texts.size()}};
}

std::string_view column_cells::text(std::size_t value, std::string& storage) const {
  if (values_->is_null(value))
    return "";
  if (values_->type == value_type::text)
    return trim(values_->texts[value]);
  storage.clear();
  const auto write = [&storage](auto number) { storage = fmt::to_string(number); };
  if (values_->type >= value_type::float32) {
    const double real = values_->reals[value] == 0 ? 0 : values_->reals[value];
    if (!std::isnan(real))
      values_->type == value_type::float32 ? write(static_cast<float>(real)) : write(real);
  } else if (values_->type == value_type::boolean) {
    // As pandas writes them, since a class keeps its spelling.
    storage = values_->integers[value] != 0 ? "True" : "False";
  } else if (values_->type == value_type::timestamp) {
    // One outside the calendar has no meaning as a time, but may still be kept.
    storage = spell_time(instant(std::chrono::microseconds(values_->integers[value])), true);
  } else if (const auto day = typed_time(value)) {
    storage = spell_time(*day, false);
  } else if (values_->type == value_type::unsigned_integer) {
    write(static_cast<std::uint64_t>(values_->integers[value]));
  } else {
    write(values_->integers[value]);
  }
  return storage;
}

std::string_view column_cells::respelt(std::size_t value, std::string& storage) const {
  const std::string_view written = text(value, storage);
  const auto result = rules_->respell(written, style_, storage);
  if (!result)
    throw cell_problem{why_rounded(written)};
  return *result;
}

std::optional<double> column_cells::typed_number(std::size_t value) const {
  if (rules_->has_list() || values_->is_null(value))
    return std::nullopt;
  if (values_->type == value_type::integer)
    return static_cast<double>(values_->integers[value]);
  if (values_->type < value_type::float32 || !(std::abs(values_->reals[value]) < safely_finite))
    return std::nullopt;
  const double real = values_->reals[value];
  if (real == 0)
    return 0.0;
  return values_->type == value_type::float32 ? shortest_decimal(static_cast<float>(real)) : real;
}

parsed_number column_cells::number(std::size_t value) const {
  if (values_->type != value_type::text) {
    if (const auto typed = typed_number(value))
      return {*typed};
  }
  std::string storage;
  const std::string_view cell = text(value, storage);
  const parsed_number parsed = rules_->number(cell, style_);
  if (parsed.status <= number_status::missing)
    return parsed;
  if (is_plainly_list(cell))
    throw misplaced_list_problem();
  const bool is_wordy = cell.find_first_of("0123456789") == std::string_view::npos;
  throw cell_problem{why_no_number(cell, style_) + (is_wordy ? ", or list it in data.missing" : ""),
                     style_ != decimal_style::either || !is_grouped_number(cell), true};
}

std::optional<instant> column_cells::typed_time(std::size_t value) const {
  constexpr std::int64_t most_days = 10'000'000;
  if (values_->is_null(value) ||
      (values_->type != value_type::date && values_->type != value_type::timestamp))
    return std::nullopt;
  const std::int64_t count = values_->integers[value];
  const instant when = values_->type == value_type::timestamp
                           ? instant(std::chrono::microseconds(count))
                           : instant(std::chrono::days(std::clamp(count, -most_days, most_days)));
  if (!is_in_calendar(when))
    throw cell_problem{"holds a time outside the years 1 to 9999; correct it"};
  return when;
}

parsed_time column_cells::time_of_text(std::string_view written,
                                       std::optional<time_unit> unit) const {
  // A double would round a count of nanoseconds.
  std::int64_t whole = 0;
  const auto [end, problem] = std::from_chars(written.begin(), written.end(), whole);
  if (problem == std::errc{} && end == written.end())
    return time_of_number(whole, 0, unit);
  const parsed_number parsed = parse_number(written, style_);
  if (parsed.status != number_status::fine || std::abs(parsed.value) >= 0x1p63)
    return parse_time(written, notation_->day_first);
  // Excel keeps six digits of a long number, which leaves a time hours off.
  if (const auto digits = whole_number_in(written, style_);
      digits && digits->is_rounded && written.find("E+") != std::string_view::npos) {
    throw cell_problem{fmt::format(
        "\"{}\" is a time that lost digits in a spreadsheet; export the column again, as integers "
        "or as dates",
        excerpt(written))};
  }
  const double floor = std::floor(parsed.value);
  return time_of_number(static_cast<std::int64_t>(floor), parsed.value - floor, unit);
}

std::optional<instant> column_cells::time(std::size_t value, std::optional<time_unit> unit) const {
  if (const auto typed = rules_->has_list() ? std::nullopt : typed_time(value))
    return typed;
  std::string storage;
  const std::string_view cell = text(value, storage);
  if (rules_->is_missing(cell, style_))
    return std::nullopt;
  const parsed_time parsed = time_of_text(cell, unit);
  if (parsed.status == time_status::fine)
    return parsed.value;
  // As among numbers, the usual words can be nothing else.
  if (rules_->number(cell, style_).status == number_status::missing)
    return std::nullopt;
  throw time_problem(parsed.status, cell);
}

double column_cells::order_value(std::size_t value) const {
  std::string storage;
  if (!typed_time(value)) {
    const parsed_number parsed = rules_->number(text(value, storage), style_);
    if (parsed.status == number_status::fine)
      return parsed.value;
  }
  const std::optional<instant> when = time(value, std::nullopt);
  if (!when)
    throw cell_problem{"is missing, and data.split.by needs a number or a time in every row"};
  return static_cast<double>(when->time_since_epoch().count());
}

std::string column_cells::spell(std::size_t row) const {
  const range values = values_->values_of(row);
  std::string storage;
  if (values_->shape_of(row) == cell_shape::nested)
    throw cell_problem{"holds an object or another type that cannot be kept; name a field of it"};
  if (values_->shape_of(row) == cell_shape::value) {
    const bool is_text = values_->type == value_type::text && !values_->is_null(values.first);
    return std::string(is_text ? values_->texts[values.first] : text(values.first, storage));
  }
  std::vector<std::string> items;
  for (std::size_t value = values.first; value < values.end(); ++value) {
    const std::string_view item = text(value, storage);
    if (values_->is_null(value) || (item.empty() && values_->type != value_type::text))
      items.emplace_back("null");
    else if (values_->type == value_type::text)
      items.push_back(json_string(values_->texts[value]));
    else
      items.push_back(typed_time(value) ? json_string(item) : lower_case(item));
  }
  return fmt::format("[{}]", fmt::join(items, ","));
}

}  // namespace troupe::internal
