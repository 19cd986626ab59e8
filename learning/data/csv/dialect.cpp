#include "learning/data/csv/dialect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "config/names.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::pair<std::string_view, char>, 6> separator_names{{
    {"comma", ','},
    {"tab", '\t'},
    {"semicolon", ';'},
    {"pipe", '|'},
    {"space", ' '},
    {"\\t", '\t'},
}};

char read_separator(section& options) {
  const std::string text = options.text("separator");
  for (const auto& [name, separator] : separator_names) {
    if (text == name)
      return separator;
  }
  if (text.size() != 1 || static_cast<signed char>(text[0]) <= 0 || std::isalnum(text[0]) != 0 ||
      text.find_first_of("\"\r\n") == 0) {
    throw options.refuse(
        "separator",
        fmt::format("\"{}\" cannot separate cells; give one ASCII character that is no "
                    "letter, digit, quote or line end",
                    excerpt(text)));
  }
  return text[0];
}

std::string json_list(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), json_string);
  return fmt::format("[{}]", fmt::join(quoted, ","));
}

std::vector<std::string> trimmed(std::vector<std::string> texts) {
  for (std::string& text : texts)
    text = std::string(trim(text));
  return texts;
}

}  // namespace

void csv_dialect::read(section& options) {
  if (options.has("header")) {
    header = options.boolean("header");
    header_is_hint = false;
  }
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
  missing = trimmed(options.texts("missing", missing));
}

std::string csv_dialect::to_json() const {
  std::string members;
  if (header)
    members += fmt::format(",\"header\":{}", *header);
  if (!columns.empty())
    members += ",\"columns\":" + json_list(columns);
  if (separator)
    members += ",\"separator\":" + json_string({&*separator, 1});
  if (decimal)
    members += ",\"decimal\":" + json_string({&*decimal, 1});
  if (quotes)
    members += fmt::format(",\"quotes\":{}", *quotes);
  if (!missing.empty())
    members += ",\"missing\":" + json_list(missing);
  return members;
}

decimal_style csv_dialect::numbers_with(char file_separator) const {
  if (decimal)
    return *decimal == ',' ? decimal_style::grouped_comma : decimal_style::grouped_point;
  return file_separator == ';' ? decimal_style::either : decimal_style::point;
}

bool csv_dialect::means_missing(std::string_view text) const {
  return std::ranges::find(missing, text) != missing.end();
}

std::string describe_separator(char separator) {
  for (const auto& [name, known] : separator_names) {
    if (separator == known)
      return std::string(name);
  }
  return fmt::format("\"{}\"", excerpt({&separator, 1}));
}

}  // namespace troupe::internal
