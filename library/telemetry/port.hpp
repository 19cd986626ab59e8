#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/links/listener.hpp"
#include "config/job.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

struct telemetry_port {
  listener socket;
  /// Such as `http://127.0.0.1:4000`.
  std::string url;
  /// The host names that the job or the machine gives this node.
  std::vector<std::string> names;
};

/// Listens as `telemetry.listen` says, or returns none if telemetry is off. The job's first node
/// gets that address or fails. Any other takes what it can get, but never the first one's address.
/// Where any free port will do, it prefers the one that it last had in the run's folder `out`, so
/// that an open page follows a resumed run. `own_host` is what the node advertises. Starts no
/// thread.
std::optional<telemetry_port> open_telemetry_port(const job& description, node_index index,
                                                  const std::string& own_host,
                                                  const std::filesystem::path& out,
                                                  const std::string& joiner_name = {});

/// Logs where the node serves, if it does.
void announce(const std::optional<telemetry_port>& port);

}  // namespace troupe::internal
