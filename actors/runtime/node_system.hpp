#pragma once

#include <memory>

#include "actors/runtime/thread_executors.hpp"

namespace caf {
class actor_system;
class actor_system_config;
}  // namespace caf

namespace troupe::internal {

/// Which threads run the actors. docs/performance.md has the measurements behind the choice.
enum class threading {
  /// All actors and sockets share one event loop, which compute threads turn between their
  /// tasks.
  shared_loop,
  /// CAF's own schedulers beside its I/O thread, as in a program's own actor system.
  caf_sharing,
  caf_stealing,
};

/// A CAF actor system set up for a node. Its actors must have ended before it is destroyed.
class node_system {
 public:
  explicit node_system(threading model = threading::shared_loop);
  ~node_system();

  caf::actor_system& actors() { return *system_; }

  /// Null under CAF's own schedulers.
  shared_loop* loop() { return loop_; }

 private:
  std::unique_ptr<caf::actor_system_config> config_;
  std::unique_ptr<caf::actor_system> system_;
  shared_loop* loop_ = nullptr;
};

}  // namespace troupe::internal
