#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "learning/data/scan/cache_folder.hpp"

namespace troupe::internal {

/// Tells which of the other nodes are parsing their shares. They have no links yet, so each keeps
/// rewriting a file in the cache's folder while it gets on. Only changes count and not times, since
/// their clocks may differ.
class peer_watch {
 public:
  explicit peer_watch(cache_folder& cache);
  peer_watch(const peer_watch&) = delete;
  peer_watch& operator=(const peer_watch&) = delete;
  ~peer_watch();

  /// Any thread may call it, as often as it likes. The other calls are for one thread.
  void show_progress();

  /// For each node, whether it has been given up.
  const std::vector<bool>& absent() const { return absent_; }

  /// Takes back the nodes that were given up and have shown progress since.
  void look_for_returns();

  /// Begins a wait for a piece of `node`, of which `wait_for` is then one short turn after another.
  void begin_wait(std::uint32_t node);

  /// May give `node` up, and with it those that have not begun.
  void wait_for(std::uint32_t node);

  void say(const std::string& text) const;

 private:
  using clock = std::chrono::steady_clock;

  /// Whether the node's file differs from when it was last read. If it has gone, the node has
  /// left, and is absent from then on.
  bool has_changed(std::uint32_t node);
  void give_up(std::uint32_t node);

  cache_folder& cache_;
  const parsing_share& share_;
  std::atomic<clock::time_point> next_showing_{};
  std::vector<std::string> last_seen_;
  std::vector<bool> absent_;
  std::vector<bool> is_announced_;
  clock::time_point waits_since_;
  clock::time_point silent_since_;
};

}  // namespace troupe::internal
