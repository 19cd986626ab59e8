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

/// The working value less its baseline. One is in flight for each slice and group.
struct sync_slice {
  std::uint32_t slice = 0;
  float scale = 1;
  payload change;
  /// Running statistics are no sums, and stale changes would make a variance negative. So `change`
  /// holds their values, which replace the global ones if the group has made an update.
  bool has_updated = false;
};

struct synced_slice {
  std::uint32_t slice = 0;
  payload global;
};

/// For each of the lookup's tables, the rows that have changed.
struct sync_rows {
  std::uint32_t lookup = 0;
  float scale = 1;
  std::vector<payload> keys;
  table_rows changes;
  /// How many the sender's tables have had, by which the global rows age.
  std::uint64_t updates = 0;
};

struct synced_rows {
  std::uint32_t lookup = 0;
  std::vector<payload> keys;
  table_rows global;
};

/// Answered once everything has been through a sync that began after this came.
struct flush {};
struct flushed {};

}  // namespace troupe::internal::message
