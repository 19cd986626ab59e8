#include "library/serving/requests/rows_request.hpp"

#include <array>
#include <cstdint>
#include <span>

#include "library/serving/requests/json_body.hpp"
#include "library/serving/requests/request_limits.hpp"

namespace troupe::internal {
namespace {

std::string_view text_of_object(on_demand::value& value, std::optional<std::size_t> row) {
  std::string reason;
  try {
    if (token_of(value) == "{")
      return value_of(value_of(value.get_object()).raw_json());
    reason = R"(must be an object, as in {"column": "value"})";
  } catch (json_problem& problem) {
    reason = std::move(problem.reason);
  }
  throw request_refusal{.reason = std::move(reason), .row = row, .is_in_context = !row};
}

std::size_t read_item_count(on_demand::value& value) {
  std::uint64_t count = 0;
  if (!parse_index(token_of(value), count) || count == 0 || count > request_limits::recommendations)
    throw bad_request("\"k\" must be a whole number from 1 to {}", request_limits::recommendations);
  return count;
}

std::string_view read_item_id(on_demand::value& value) {
  const std::string_view token = token_of(value);
  if (token.starts_with('"'))
    return value_of(value.get_string());
  if (token == "{" || token == "[")
    throw bad_request("\"exclude\" must list the ids of items, as strings or numbers");
  return text_of_token(token).value_or("");
}

request_refusal unknown_request_key(std::string_view key, bool recommends) {
  static constexpr std::array<std::string_view, 5> keys{"rows", "context", "candidates", "k",
                                                        "exclude"};
  if (key == "k" || key == "exclude")
    return bad_request("\"{}\" is for recommendations; post it to /recommend", key);
  return bad_request("the request has the unknown key \"{}\"; {}", excerpt(key),
                     suggest_name(excerpt(key), std::span(keys).first(recommends ? 5 : 3)));
}

}  // namespace

rows_request::rows_request(on_demand::parser& parser, std::string& body, bool recommends) {
  bool has_rows = false;
  read_body(parser, body, [&](std::string_view key, on_demand::value& value) {
    if (key == "rows" || key == "candidates") {
      if (std::exchange(has_rows, true))
        throw bad_request(R"(the request has both "rows" and "candidates"; keep one)");
      read_elements(value, key, [&](on_demand::value& row) {
        require_at_most(rows.size() + 1, request_limits::rows, "rows");
        rows.push_back(text_of_object(row, rows.size()));
      });
    } else if (key == "context") {
      context = text_of_object(value, std::nullopt);
    } else if (key == "k" && recommends) {
      count = read_item_count(value);
    } else if (key == "exclude" && recommends) {
      read_elements(value, key,
                    [&](on_demand::value& id) { excluded.push_back(read_item_id(id)); });
    } else {
      throw unknown_request_key(key, recommends);
    }
    return true;
  });
  if (!has_rows) {
    throw bad_request(R"(the request has no "{0}"; give them as in {{"{0}": [{{...}}]}})",
                      context.empty() ? "rows" : "candidates");
  }
  if (!context.empty()) {
    require_at_most(rows.size(), request_limits::candidates, "candidates");
    require_at_most(rows.size() * context.size(), request_limits::context_bytes,
                    "bytes of context, counted once for each candidate");
  }
}

}  // namespace troupe::internal
