#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "messages/buffer_pool.hpp"
#include "messages/interfaces.hpp"

namespace troupe::internal {

class inspection;

/// How a node reaches the others. Any thread may call it, and no call blocks. The calls take effect
/// in order, and their outcomes arrive as the messages `link_opened` and `link_closed`.
class node_links {
 public:
  virtual ~node_links() = default;

  /// Drops the message if there is no link; the loss of a link is reported once, on its own.
  virtual void send(node_index to, envelope&& mail) = 0;

  /// Leads to `link_opened` or `link_closed`, within the failure timeout.
  virtual void dial(node_index node, const address& where) = 0;

  /// Leads to `link_closed`, if there is a link.
  virtual void hang_up(node_index node, const std::string& cause) = 0;

  /// Drops all links but those with the Tracker's node, and moves these to the new pool.
  virtual void begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool) = 0;

  /// Drops all links with nodes, and reports none. From now on that node is the Tracker's, which
  /// may be this one or `no_node`, and events carry `attempt`. A program's ranks never call it.
  virtual void follow(node_index /*tracker*/, std::uint64_t /*attempt*/) {}

  /// Adds the open links to the report.
  virtual void inspect(std::shared_ptr<inspection> report) = 0;
};

}  // namespace troupe::internal
