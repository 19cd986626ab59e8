#pragma once

#include <string>

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// What `/status` serves, as `docs/monitoring.md` describes it. It is valid UTF-8 whatever the
/// names hold, and a number that is not finite is null.
std::string status_json(const cluster_view& view);

}  // namespace troupe::internal
