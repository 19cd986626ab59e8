#pragma once

#include <string>
#include <string_view>

namespace troupe::internal {

/// Tells runs apart in telemetry, and does not give their ids away. Empty for an empty id.
std::string run_tag(std::string_view id);

}  // namespace troupe::internal
