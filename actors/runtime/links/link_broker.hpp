#pragma once

#include <memory>

#include "actors/runtime/links/link_driver.hpp"
#include "actors/runtime/links/link_settings.hpp"
#include "actors/runtime/links/listener.hpp"
#include "actors/runtime/node.hpp"

namespace troupe::internal {

/// A node's links over TCP and shared memory: a `link_manager` on CAF's event loop.
class link_broker : public link_driver {
 public:
  /// `system` must have CAF's I/O module.
  static std::shared_ptr<link_broker> start(caf::actor_system& system, link_settings settings);

  /// Starts to accept connections.
  virtual void listen(listener socket) = 0;

  /// Closes every socket, and ends the broker.
  virtual void stop() = 0;
};

}  // namespace troupe::internal
