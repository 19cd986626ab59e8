#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>

#include "actors/runtime/links/listener.hpp"
#include "include/troupe/communicator_options.hpp"
#include "library/ranks/world_secret.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

/// What a launcher is told of its world. The calls come from the Tracker before it tells any rank,
/// and must not block. Any may be left empty.
struct world_events {
  /// A rank has joined, and waits for the others.
  std::function<void()> joined;
  /// All have joined, and a generation begins.
  std::function<void()> began;
  /// The first rank that the generation lost. The others now get `rank_lost`.
  std::function<void(std::uint32_t rank)> lost;
  /// A rank has begun to shut down. This comes before any `ended` that it causes.
  std::function<void(std::uint32_t rank)> left;
  /// Every rank has shut down, or there was a fault that no restart would cure.
  std::function<void(ending how, const std::string& cause)> ended;
};

/// Refuses a limit on open files that leaves no room for that many links, which could only end in
/// dials that fail without a reason.
void require_room_for_links(std::size_t links);

/// Refuses an address beyond loopback without `options.tls` or `options.insecure`, and listens.
/// Starts no thread.
listener open_world_port(const address& where, const communicator_options& options);

/// A world's Tracker, with its links and threads. Of the options it reads `size`, `tls`,
/// `insecure`, `out` and the timeouts. With `out`, the caller must hold `lock_world_folder`.
/// `secret` must outlive it. What ranks print goes to standard output. Destroying it early is, to
/// the ranks, the same as killing it.
class tracker_host {
 public:
  tracker_host(const communicator_options& options, listener socket, const world_secret& secret,
               world_events events = {});
  ~tracker_host();

  /// Ready once the world has ended and its ranks have been told.
  std::shared_future<message::shut_down> outcome() const;

  /// Ends the world: every rank that has joined gets an error with this text. Any thread may call.
  void fail(const std::string& cause);

 private:
  struct parts;
  std::unique_ptr<parts> parts_;
};

}  // namespace troupe::internal
