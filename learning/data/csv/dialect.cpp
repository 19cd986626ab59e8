#include "learning/data/csv/dialect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <type_traits>
#include <utility>

#include "config/names.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 6> separator_names{{
    {"comma", ","},
    {"tab", "\t"},
    {"semicolon", ";"},
    {"pipe", "|"},
    {"space", " "},
    {"\\t", "\t"},
}};

constexpr std::size_t longest_separator = 8;

std::string read_separator(section& options) {
  std::string text = options.text("separator");
  for (const auto& [name, separator] : separator_names) {
    if (text == name)
      return std::string(separator);
  }
  const auto is_unfit = [](char byte) {
    return static_cast<signed char>(byte) <= 0 || std::isalnum(byte) != 0 || byte == '"' ||
           byte == '\r' || byte == '\n';
  };
  if (text.empty() || text.size() > longest_separator || std::ranges::any_of(text, is_unfit)) {
    throw options.refuse(
        "separator",
        fmt::format("\"{}\" cannot separate cells; give up to {} ASCII characters that are no "
                    "letter, digit, quote or line end",
                    excerpt(text), longest_separator));
  }
  return text;
}

std::vector<std::string> trimmed(std::vector<std::string> texts) {
  for (std::string& text : texts)
    text = std::string(trim(text));
  return texts;
}

}  // namespace

void csv_dialect::read(section& options) {
  const auto forget = [&options](std::string_view key, auto& value) {
    if (options.is_removed(key))
      value = std::remove_reference_t<decltype(value)>();
  };
  forget("header", header);
  forget("columns", columns);
  forget("separator", separator);
  forget("decimal", decimal);
  forget("quotes", quotes);
  if (options.has("header")) {
    header = options.boolean("header");
    header_is_hint = false;
  }
  columns_are_hint = columns_are_hint && !options.has("columns");
  columns = trimmed(options.texts("columns", columns));
  if (columns.size() > most_columns)
    throw options.refuse("columns", fmt::format("may name at most {} columns", most_columns));
  if (options.has("separator")) {
    separator = read_separator(options);
    separator_is_hint = false;
  }
  if (options.has("decimal"))
    decimal = options.choice("decimal", std::array<std::string_view, 2>{".", ","}).front();
  if (options.has("quotes"))
    quotes = options.boolean("quotes");
}

std::string csv_dialect::to_json() const {
  std::string members;
  if (header)
    members += fmt::format(",\"header\":{}", *header);
  if (!columns.empty())
    members += ",\"columns\":" + json_list(columns);
  if (separator)
    members += ",\"separator\":" + json_string(*separator);
  if (decimal)
    members += ",\"decimal\":" + json_string({&*decimal, 1});
  if (quotes)
    members += fmt::format(",\"quotes\":{}", *quotes);
  return members;
}

decimal_style csv_dialect::numbers_with(std::string_view file_separator) const {
  if (decimal)
    return *decimal == ',' ? decimal_style::grouped_comma : decimal_style::grouped_point;
  return file_separator == ";" ? decimal_style::either : decimal_style::point;
}

std::string describe_separator(std::string_view separator) {
  for (const auto& [name, known] : separator_names) {
    if (separator == known)
      return std::string(name);
  }
  return fmt::format("\"{}\"", excerpt(separator));
}

}  // namespace troupe::internal
