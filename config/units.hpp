#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/section.hpp"

namespace troupe::internal {

/// Reads `500ms`, `1.5s`, `10m`, `1h30m` and the like, up to a year. Errors begin with `setting`.
duration parse_duration(std::string_view text, std::string_view setting);

/// Reads `256MB`, `1.5 GiB`, `64k` and the like, all binary. Errors begin with `setting`.
std::uint64_t parse_size(std::string_view text, std::string_view setting);

/// For people: `500ms`, `10s`, `2.5s`, `3m20s`, `1h5m`.
std::string format_duration(duration value);

/// For people, in binary units: `640 B`, `2.0 MiB`.
std::string format_size(std::uint64_t bytes);

}  // namespace troupe::internal
