#include "learning/data/csv/dialect.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/csv/cells.hpp"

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

namespace dialect_keys {
constexpr boolean_option header{
    "header", "Whether the files have a header. By default it is detected.", optional_key};
constexpr list_option columns{
    "columns",
    "Names for files without a header. With header true, they replace a header that has other "
    "names.",
    any_text,
    optional_key,
    {.or_single = true}};
constexpr choice_option separator_by_name{"", "", [] {
                                            name_list names;
                                            for (const auto& each : separator_names)
                                              names.push_back(each.first);
                                            return names;
                                          }()};
constexpr text_option separator_itself{
    "",
    "Up to 8 ASCII characters that are no letter, digit, quote or line end.",
    presence::required,
    {.pattern = R"(^[\x01-\t\x0b\x0c\x0e-!#-/:-@\[-`{-\x7f]{1,8}$)",
     .examples = {",", ";", "\t", "::"}}};
constexpr either_option separator{"separator",
                                  "What stands between cells. By default it is detected.",
                                  {separator_by_name, separator_itself},
                                  optional_key};
constexpr choice_option decimal{
    "decimal",
    "The decimal mark. The other may then group thousands. By default it is detected.",
    {".", ","},
    optional_key};
constexpr boolean_option quotes{"quotes",
                                "False if \" is plain text. By default it quotes, and a quote that "
                                "joins whole rows is refused.",
                                optional_key};
}  // namespace dialect_keys

std::string read_separator(section& options) {
  std::string text = options.text(dialect_keys::separator);
  for (const auto& [name, separator] : separator_names) {
    if (text == name)
      return std::string(separator);
  }
  const auto is_unfit = [](char byte) {
    return static_cast<signed char>(byte) <= 0 || absl::ascii_isalnum(byte) || byte == '"' ||
           byte == '\r' || byte == '\n';
  };
  if (text.empty() || text.size() > longest_separator || std::ranges::any_of(text, is_unfit)) {
    throw options.refuse(
        dialect_keys::separator,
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

constinit const option_group dialect_options{dialect_keys::header, dialect_keys::columns,
                                             dialect_keys::separator, dialect_keys::decimal,
                                             dialect_keys::quotes};

void csv_dialect::read(section& options) {
  const auto forget = [&options](std::string_view key, auto& value) {
    if (options.is_removed(key))
      value = std::remove_reference_t<decltype(value)>();
  };
  forget(dialect_keys::header, header);
  forget(dialect_keys::columns, columns);
  forget(dialect_keys::separator, separator);
  forget(dialect_keys::decimal, decimal);
  forget(dialect_keys::quotes, quotes);
  if (options.has(dialect_keys::header)) {
    header = dialect_keys::header.read(options);
    header_is_hint = false;
  }
  columns_are_hint = columns_are_hint && !options.has(dialect_keys::columns);
  columns = trimmed(options.texts(dialect_keys::columns, columns));
  if (columns.size() > most_columns)
    throw options.refuse(dialect_keys::columns,
                         fmt::format("may name at most {} columns", most_columns));
  if (options.has(dialect_keys::separator)) {
    separator = read_separator(options);
    separator_is_hint = false;
  }
  if (options.has(dialect_keys::decimal))
    decimal = dialect_keys::decimal.read(options).front();
  if (options.has(dialect_keys::quotes))
    quotes = dialect_keys::quotes.read(options);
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
