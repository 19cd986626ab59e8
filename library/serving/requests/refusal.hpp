#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace troupe::internal {

/// Why a request is not answered. It may be thrown.
struct request_refusal {
  /// `{"error": ..., "row": ..., "column": ...}`.
  std::string reply() const;

  std::string reason;
  unsigned status = 400;
  /// From 0.
  std::optional<std::size_t> row;
  std::string column;
  bool is_in_context = false;
};

template <class... Arguments>
request_refusal bad_request(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// It has the status 413.
request_refusal past_limit(std::size_t limit, std::string_view what);

inline void require_at_most(std::size_t count, std::size_t limit, std::string_view what) {
  if (count > limit)
    throw past_limit(limit, what);
}

}  // namespace troupe::internal
