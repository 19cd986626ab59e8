#pragma once

#include <cstdint>
#include <string>

#include "config/section.hpp"

namespace troupe::internal {

/// For people: `500ms`, `10s`, `2.5s`, `3m20s`, `1h5m`.
std::string format_duration(duration value);

/// For people, in binary units: `640 B`, `2.0 MiB`.
std::string format_size(std::uint64_t bytes);

}  // namespace troupe::internal
