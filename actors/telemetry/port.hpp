#pragma once

#include <optional>
#include <string>

#include "actors/links/listener.hpp"
#include "config/job.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

struct telemetry_port {
  listener socket;
  /// Such as `http://127.0.0.1:4000`.
  std::string url;
};

/// Listens as `telemetry.listen` says, or returns none if telemetry is off. The Tracker's node gets
/// that address or fails. Any other takes what it can get without robbing the Tracker's.
/// `own_host` is what the node advertises. Starts no thread.
std::optional<telemetry_port> open_telemetry_port(const job& description, node_index index,
                                                  const std::string& own_host);

/// Logs where the node serves, if it does.
void announce(const std::optional<telemetry_port>& port);

}  // namespace troupe::internal
