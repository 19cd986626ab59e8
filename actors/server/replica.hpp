#pragma once

#include <cstdint>
#include <utility>

#include "messages/buffer_pool.hpp"

namespace troupe::internal {

/// When one slice or lookup syncs with its master: after so many updates, or for a flush, and never
/// while its last sync is in flight.
class sync_cycle {
 public:
  explicit sync_cycle(std::uint64_t every) : every_(every) {}

  void count_update() { ++updates_; }
  void flush() { flush_is_due_ = true; }

  bool has_updates() const { return updates_ > 0; }

  /// Returns whether a sync begins now.
  bool begin();
  void end() { in_flight_ = is_flush_ = false; }

  bool is_flushing() const { return flush_is_due_ || is_flush_; }

 private:
  std::uint64_t every_;
  std::uint64_t updates_ = 0;
  bool flush_is_due_ = false;
  bool in_flight_ = false;
  bool is_flush_ = false;
};

/// What a server group knows of a slice's global value.
class slice_replica {
 public:
  explicit slice_replica(payload start) : baseline_(std::move(start)) {}

  /// The working `values` less the baseline, to send to the master.
  payload take_change(const payload& values, buffer_pool& pool);

  /// The new working values: the master's answer, plus what they have moved since that was sent.
  payload merge(const payload& values, payload global, buffer_pool& pool);

 private:
  payload baseline_;
  payload sent_;
};

/// The master's part: `global + scale * change`, in a buffer of its own.
payload add_change(const payload& global, const payload& change, float scale, buffer_pool& pool);

}  // namespace troupe::internal
