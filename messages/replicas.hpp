#pragma once

// How server groups keep their copies together. Each slice, and each Server's part of a lookup,
// has a master group, whose Server of the same number holds the global value.
//
//   Server  -> master   sync_slice, sync_rows     master -> Server    synced_slice, synced_rows
//   Barrier -> Server   flush                     Server -> Barrier   flushed

#include <cstdint>
#include <vector>

#include "messages/rows.hpp"

namespace troupe::internal::message {

/// A slice's working value less its baseline, which the master scales and adds to the global value.
/// Answered with `synced_slice`. At most one is in flight for each slice and group.
struct sync_slice {
  std::uint32_t slice = 0;
  float scale = 1;
  payload change;
  /// Running statistics are no sums, and stale changes would make a variance negative. So `change`
  /// holds their values, which replace the global ones if the group has made an update.
  bool has_updated = false;
};

/// The global value with that change added. It is the sender's next baseline.
struct synced_slice {
  std::uint32_t slice = 0;
  payload global;
};

/// As `sync_slice`, for the rows that have changed in each of the lookup's tables. Answered with
/// `synced_rows`.
struct sync_rows {
  std::uint32_t lookup = 0;
  float scale = 1;
  std::vector<payload> keys;
  table_rows changes;
  /// How many the sender's tables have had, by which the global rows age.
  std::uint64_t updates = 0;
};

/// For each table, the global rows of those keys, and of all that other groups have changed since
/// the sender last synced.
struct synced_rows {
  std::uint32_t lookup = 0;
  std::vector<payload> keys;
  table_rows global;
};

/// Answered with `flushed` once everything has been through a sync that began after this came.
struct flush {};
struct flushed {};

}  // namespace troupe::internal::message
