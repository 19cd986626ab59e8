#pragma once

// A client is a process that dials a job's nodes only to ask their actors. It is admitted by the
// same secret or certificate as a node, but takes no part in any generation, and no role hears of
// its links.

#include <string>

#include "actors/runtime/links/frames.hpp"

namespace troupe::internal {

/// The `here` of every client. A node tells its clients apart by the indices from this one on.
inline constexpr node_index first_client = node_index{1} << 31U;
inline constexpr node_index client_indices = node_index{1} << 30U;

/// Of one node, at a time.
inline constexpr std::size_t most_clients = 16;

constexpr bool is_client(node_index index) {
  return index >= first_client && index - first_client < client_indices;
}

/// What becomes of a node's links with clients, or of a client's with nodes. It is called from
/// inside the link manager, and so must not block.
class client_events {
 public:
  virtual ~client_events() = default;

  virtual void opened(node_index peer) = 0;

  /// A `troupe::error` that it throws closes the link.
  virtual void received(node_index peer, frame::piece next) = 0;

  /// Also when a dial fails. If `refused`, the node will never admit this client.
  virtual void closed(node_index peer, const std::string& cause, bool refused) = 0;
};

}  // namespace troupe::internal
