#pragma once

// Walks a request's body. Each function throws `request_refusal`, or `json_problem`.

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "learning/base/unicode.hpp"
#include "learning/data/jsonl/on_demand.hpp"
#include "library/serving/requests/refusal.hpp"

namespace troupe::internal {

/// Calls `visit(key, value)` for each member, which must read the value. Refuses a repeated key
/// if `visit` returns true for it.
template <class Visit>
void read_members(on_demand::object object, Visit visit) {
  absl::InlinedVector<std::string_view, 8> known;
  for (auto each : object) {
    on_demand::field field = value_of(std::move(each));
    const std::string_view key = value_of(field.unescaped_key());
    if (std::ranges::count(known, key) > 0)
      throw bad_request("the request has the key \"{}\" twice; keep one", key);
    if (visit(key, field.value()))
      known.push_back(key);
  }
}

/// Calls `visit(element)` for each.
template <class Visit>
void read_elements(on_demand::value& value, std::string_view key, Visit visit) {
  if (token_of(value) != "[")
    throw bad_request("\"{}\" must be a list, in [ and ]", key);
  on_demand::array list = value_of(value.get_array());
  for (auto each = value_of(list.begin()), end = value_of(list.end()); each != end; ++each) {
    on_demand::value element = value_of(*each);
    visit(element);
  }
}

/// As `read_members`, for a whole body. Texts that `visit` is given last until `parser` is used
/// again.
template <class Visit>
void read_body(on_demand::parser& parser, std::string& body, Visit visit) {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  const std::size_t first = body.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  const std::string_view text = std::string_view(body).substr(first);
  if (!trim(text).starts_with('{'))
    throw bad_request("the body is no JSON object; it must hold one, in {{ and }}");
  try {
    auto document = value_of(parser.iterate(text.data(), text.size(), body.capacity() - first));
    read_members(value_of(document.get_object()), visit);
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      throw malformed_json("more follows its object");
  } catch (const json_problem& problem) {
    throw bad_request("the body{} {}", problem.reason.starts_with("is ") ? "" : ":",
                      problem.reason);
  }
}

inline std::string_view read_string(on_demand::value& value, std::string_view key) {
  if (!token_of(value).starts_with('"'))
    throw bad_request("\"{}\" must be a string, in double quotes", key);
  return value_of(value.get_string());
}

/// Only checks that it is JSON. Returns its first token. `depth` is that of what holds it.
inline std::string_view skip_value(on_demand::value& value, int depth) {
  const std::string_view token = token_of(value);
  if (token == "{") {
    require_shallow(depth + 1);
    read_members(value_of(value.get_object()), [&](std::string_view, on_demand::value& member) {
      skip_value(member, depth + 1);
      return false;
    });
  } else if (token == "[") {
    require_shallow(depth + 1);
    read_elements(value, "", [&](on_demand::value& element) { skip_value(element, depth + 1); });
  } else if (token.starts_with('"')) {
    value_of(value.get_string());
  } else {
    text_of_token(token);
  }
  return token;
}

}  // namespace troupe::internal
