#pragma once

#include <memory>
#include <vector>

#include "actors/telemetry/board.hpp"
#include "actors/telemetry/http_server.hpp"
#include "actors/telemetry/port.hpp"

namespace troupe::internal {

/// What a node serves: `/`, `/status`, `/metrics` and `/healthz`. They read only the board.
std::vector<http_page> telemetry_pages(const std::shared_ptr<const telemetry_board>& board,
                                       const cluster_spec& cluster);

/// Tells open dashboards how a job ended whose Tracker's node did not live to do so.
void serve_ending(telemetry_port port, const std::shared_ptr<const telemetry_board>& board,
                  const cluster_spec& cluster);

}  // namespace troupe::internal
