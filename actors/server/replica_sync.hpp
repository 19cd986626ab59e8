#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/server/dense_slices.hpp"
#include "actors/server/replica.hpp"
#include "actors/server/sparse_lookups.hpp"

namespace troupe::internal {

/// Keeps a Server's slices and tables together with their copies in the other server groups. Every
/// `train.sync_every` updates it sends each one's change to its master, and merges the answer. It
/// also holds the global value of the slices that this Server is the master of. With one server
/// group it does nothing.
class replica_sync {
 public:
  replica_sync(actor_self self, const server_setup& setup, dense_slices& slices,
               sparse_lookups& lookups);

  /// Whether this Server holds the global rows of its shards.
  bool is_master_of_rows() const;

  /// The slice has just been created, and its values are its first baseline.
  void add_slice(std::uint32_t index);

  /// A share of that step has come, which may show that the warm-up is over.
  void note_step(std::uint64_t step);

  void after_slice_update(std::uint32_t index);
  void after_lookup_update(std::uint32_t lookup);

  /// As the master: adds a replica's change to the global value, and sends that back.
  void add_to_global(server_at replica, const message::sync_slice& change);
  void add_to_global(server_at replica, message::sync_rows changes);

  /// As a replica: takes the master's answer.
  void merge(message::synced_slice reply);
  void merge(message::synced_rows reply);

  /// Syncs everything once more, and then tells the Barrier.
  void flush();

 private:
  struct slice_record {
    sync_cycle cycle;
    slice_replica replica;
    /// The master's answer, kept while an update runs.
    std::optional<payload> answer;
    /// Only on the master.
    payload global;
  };

  server_at master_in(std::uint32_t server_group) const;
  server_at master_of_slice(std::uint32_t index) const;
  server_at master_of_rows() const;
  float scale() const;
  void sync_slice(std::uint32_t index);
  void sync_lookup(std::uint32_t lookup);
  void confirm_flush();

  actor_self self_;
  const server_setup& setup_;
  dense_slices& slices_;
  sparse_lookups& lookups_;
  std::map<std::uint32_t, slice_record> slice_records_;
  std::vector<sync_cycle> lookup_cycles_;
  bool warming_up_;
  bool flushing_ = false;
};

}  // namespace troupe::internal
