#pragma once

// The settings of a program's ranks that also go by a name of Rabit's, or of a launcher's. An error
// uses Troupe's own name, unless the user gave the other.

#include <map>
#include <string>

namespace troupe::internal {
namespace setting {

inline constexpr const char* call_timeout = "TROUPE_CALL_TIMEOUT";
inline constexpr const char* connect_attempts = "TROUPE_CONNECT_ATTEMPTS";
inline constexpr const char* ring_above_count = "TROUPE_RING_ABOVE_COUNT";
inline constexpr const char* chunk_bytes = "TROUPE_CHUNK_BYTES";
inline constexpr const char* bytes_in_flight = "TROUPE_BYTES_IN_FLIGHT";
inline constexpr const char* world_size = "TROUPE_WORLD_SIZE";

}  // namespace setting

/// As `communicator_options::given_names`.
using given_names = std::map<std::string, std::string>;

inline std::string name_as_given(const given_names& names, const std::string& own_name) {
  const auto found = names.find(own_name);
  return found == names.end() ? own_name : found->second;
}

}  // namespace troupe::internal
