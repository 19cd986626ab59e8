#pragma once

#include <span>
#include <string>
#include <string_view>

namespace troupe::internal {

/// `text` as a JSON string, with its quotes. A line feed is `\u000a` and never `\n`, as in the
/// stored texts that models' bytes and jobs' identities depend on.
std::string json_string(std::string_view text);

/// A JSON list of such strings.
std::string json_list(std::span<const std::string> texts);

}  // namespace troupe::internal
