#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

namespace troupe::internal {

/// A node's place in `cluster.nodes`, or for a joiner, a far larger number. See `index_of_node`.
using node_index = std::uint32_t;

/// Where a job's Tracker begins, and where that of a program's ranks stays.
inline constexpr node_index tracker_node = 0;

inline constexpr node_index first_joiner = node_index{1} << 20U;
inline constexpr node_index no_node = node_index{1} << 30U;

/// Whether it is a node that the job does not list.
constexpr bool is_joiner(node_index node) {
  return node >= first_joiner && node < no_node;
}

enum class role : std::uint8_t {
  tracker,
  trainer,
  worker,
  stub,
  server,
  barrier,
  collective,
  monitor
};

inline constexpr std::array<std::string_view, 8> role_names = {
    "tracker", "trainer", "worker", "stub", "server", "barrier", "collective", "monitor"};

/// Whether such an actor has a new logic in each generation.
constexpr bool is_per_generation(role kind) {
  return kind != role::tracker && kind != role::trainer && kind != role::monitor;
}

/// Names an actor, wherever it runs. The index is the rank of a Worker or Collective, the number
/// of a Server, the node of a Trainer, Stub or Monitor, and 0 for the Tracker and the Barrier.
struct actor_address {
  role kind = role::tracker;
  std::uint32_t index = 0;

  auto operator<=>(const actor_address&) const = default;
};

/// An address whose role is known when compiling, so that sends to it can be checked.
template <role Role>
struct typed_address {
  std::uint32_t index = 0;

  // NOLINTNEXTLINE(google-explicit-constructor): every typed address is an address.
  operator actor_address() const { return {Role, index}; }
};

using trainer_at = typed_address<role::trainer>;
using worker_at = typed_address<role::worker>;
using stub_at = typed_address<role::stub>;
using server_at = typed_address<role::server>;
using collective_at = typed_address<role::collective>;
using monitor_at = typed_address<role::monitor>;

inline constexpr typed_address<role::tracker> the_tracker;
inline constexpr typed_address<role::barrier> the_barrier;

}  // namespace troupe::internal
