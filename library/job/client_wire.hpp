#pragma once

// The messages between a client and a node as bytes, in pieces that fit a small frame.

#include "actors/runtime/links/link_driver.hpp"
#include "messages/requests.hpp"

namespace troupe::internal {

/// The message must fit one piece of 256 KiB, which is all that a node reads.
void send_to_node(link_driver& links, node_index to, const message::from_client& next);
void send_to_client(link_driver& links, node_index to, const message::to_client& next);

/// Both throw if the bytes are malformed.
message::from_client read_from_client(const std::string& bytes);
message::to_client read_from_node(const std::string& bytes);

}  // namespace troupe::internal
