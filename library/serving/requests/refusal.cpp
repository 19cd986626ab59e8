#include "library/serving/requests/refusal.hpp"

#include <vector>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "library/serving/requests/responder.hpp"

namespace troupe::internal {

std::string error_reply(std::string_view text) {
  std::string valid;
  for (;;) {
    const std::size_t whole = count_character_bytes(text);
    valid += text.substr(0, whole);
    if (whole == text.size())
      return fmt::format(R"({{"error":{}}})", json_string(valid));
    valid += "\uFFFD";
    text.remove_prefix(whole + 1);
  }
}

std::string request_refusal::reply() const {
  std::vector<std::string> place;
  std::string members;
  if (is_in_context)
    place.emplace_back("context");
  if (row) {
    place.push_back(fmt::format("row {}", *row));
    members += fmt::format(R"(,"row":{})", *row);
  }
  if (!column.empty()) {
    place.push_back(fmt::format("column \"{}\"", excerpt(column)));
    members += R"(,"column":)" + json_string(column);
  }
  std::string object =
      error_reply(place.empty() ? reason : fmt::format("{}: {}", fmt::join(place, ", "), reason));
  return object.insert(object.size() - 1, members);
}

request_refusal past_limit(std::size_t limit, std::string_view what) {
  return {fmt::format("the request has more than the limit of {} {}; divide it", limit, what), 413};
}

}  // namespace troupe::internal
