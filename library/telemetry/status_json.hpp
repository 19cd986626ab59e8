#pragma once

#include <string>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// What `/status` serves, as `docs/telemetry.md` describes it. It is valid UTF-8 whatever the names
/// hold, and a number that is not finite is null.
std::string status_json(const cluster_view& view);

/// `text` in quotes, as JSON. Bytes that are not UTF-8 become U+FFFD.
std::string lossy_json_string(std::string_view text);

}  // namespace troupe::internal
