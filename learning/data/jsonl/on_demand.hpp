#pragma once

// Steps of reading JSON with simdjson's On Demand parser. Each throws `json_problem`.

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <cstddef>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include "config/names.hpp"
#include "learning/base/numbers.hpp"
#include "learning/data/jsonl/json_cells.hpp"

namespace troupe::internal {

namespace on_demand = simdjson::ondemand;

inline json_problem malformed_json(std::string_view cause) {
  return {.reason = fmt::format("is not valid JSON ({}); correct it", cause)};
}

template <class Value>
Value value_of(simdjson::simdjson_result<Value>&& result) {
  Value value;
  switch (std::move(result).get(value)) {
    case simdjson::SUCCESS:
      return value;
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::UTF8_ERROR:
      throw malformed_json("it is not UTF-8");
    case simdjson::UNCLOSED_STRING:
      throw malformed_json("a string is not closed");
    case simdjson::UNESCAPED_CHARS:
      throw malformed_json("a string holds a tab or another control character");
    case simdjson::STRING_ERROR:
      throw malformed_json("a string has a wrong escape");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      throw malformed_json("it does not end with the } that closes its object");
    default:
      throw malformed_json("a comma, colon, bracket or double quote is missing or out of place");
  }
}

/// A value as it is written, or the bracket that opens it.
inline std::string_view token_of(on_demand::value& value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && absl::ascii_isspace(token.back()))
    token.remove_suffix(1);
  const char first = token.empty() ? ',' : token.front();
  if (first == ',' || first == ':' || first == '}' || first == ']')
    throw malformed_json("a value is missing");
  return token;
}

inline void require_shallow(int depth) {
  if (depth > most_json_nesting) {
    throw json_problem{
        .reason = fmt::format("is nested deeper than the limit of {} levels", most_json_nesting)};
  }
}

/// The text of a token that is no string, or none for null. Python writes NaN and Infinity too.
inline std::optional<std::string_view> text_of_token(std::string_view token,
                                                     std::optional<std::size_t> column = {}) {
  const char first = token[token.starts_with('-') && token.size() > 1 ? 1 : 0];
  if (absl::ascii_isdigit(first) &&
      parse_number(token, decimal_style::point).status != number_status::malformed)
    return token;
  if (token == "null" || token == "NaN")
    return std::nullopt;
  // As a typed boolean is spelt, since a class keeps its spelling.
  if (token == "true" || token == "false")
    return token == "true" ? "True" : "False";
  if (token == "Infinity" || token == "-Infinity")
    return token == "Infinity" ? "inf" : "-inf";
  throw json_problem{column,
                     fmt::format("{} is no value of JSON; correct it, or put it in double quotes",
                                 excerpt(token))};
}

}  // namespace troupe::internal
