#pragma once

#include <string_view>

namespace troupe::internal {

/// What a search of a text gives if it finds nothing.
inline constexpr auto nowhere = std::string_view::npos;

}  // namespace troupe::internal
