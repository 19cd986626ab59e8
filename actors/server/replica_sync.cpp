#include "actors/server/replica_sync.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

/// `out`, which nobody else holds yet, with the slice's running statistics as they are in `source`.
payload with_statistics(payload out, const payload& source, const prepared_job& job,
                        std::uint32_t index) {
  for (const piece& run : job.layout.slices[index].pieces) {
    if (job.model->parameters[run.parameter].averaging)
      std::ranges::copy(source.view<float>().subspan(run.offset, run.elements.count),
                        out.writable<float>().subspan(run.offset).begin());
  }
  return out;
}

}  // namespace

replica_sync::replica_sync(actor_self self, const server_setup& setup, dense_slices& slices,
                           sparse_lookups& lookups)
    : self_(self),
      setup_(setup),
      slices_(slices),
      lookups_(lookups),
      warming_up_(setup.first_step(0) < setup.start.alone_until) {
  if (setup.cluster().server_groups > 1)
    lookup_cycles_.assign(lookups.all().size(), sync_cycle(setup.job->spec.train.sync_every));
}

server_at replica_sync::master_in(std::uint32_t server_group) const {
  const std::uint32_t servers = setup_.cluster().servers;
  return {server_group * servers + setup_.number % servers};
}

server_at replica_sync::master_of_slice(std::uint32_t index) const {
  return master_in(setup_.job->layout.slices[index].master_group);
}

server_at replica_sync::master_of_rows() const {
  return master_in(setup_.number % setup_.cluster().servers % setup_.cluster().server_groups);
}

bool replica_sync::is_master_of_rows() const {
  return !lookup_cycles_.empty() && master_of_rows().index == setup_.number;
}

float replica_sync::scale() const {
  // What the first group learns alone is no mean over groups.
  if (warming_up_)
    return 1;
  return static_cast<float>(
      setup_.job->spec.train.sync_scale.value_or(1.0 / setup_.cluster().server_groups));
}

void replica_sync::note_step(std::uint64_t step) {
  warming_up_ = warming_up_ && step < setup_.start.alone_until;
}

void replica_sync::add_slice(std::uint32_t index) {
  if (setup_.cluster().server_groups == 1)
    return;
  const payload& values = slices_.all().at(index).content().values;
  const bool is_master = master_of_slice(index).index == setup_.number;
  slice_records_.emplace(
      index, slice_record{sync_cycle(setup_.job->spec.train.sync_every), slice_replica(values),
                          std::nullopt, is_master ? values : payload{}});
}

void replica_sync::after_slice_update(std::uint32_t index) {
  if (slice_records_.empty())
    return;
  slice_records_.at(index).cycle.count_update();
  sync_slice(index);
}

void replica_sync::sync_slice(std::uint32_t index) {
  const slice_state& state = slices_.all().at(index);
  slice_record& own = slice_records_.at(index);
  const prepared_job& job = *setup_.job;
  // A reference, so that a change taken after the merge is of the merged values.
  const payload& values = state.content().values;
  if (own.answer && !state.updating()) {
    const payload global = *std::exchange(own.answer, std::nullopt);
    slices_.replace_values(index,
                           with_statistics(own.replica.merge(values, global, *setup_.pool),
                                           own.cycle.has_updates() ? values : global, job, index));
    own.cycle.end();
  }
  if (const bool has_updated = own.cycle.has_updates(); own.cycle.begin()) {
    payload change =
        with_statistics(own.replica.take_change(values, *setup_.pool), values, job, index);
    self_.post(master_of_slice(index),
               message::sync_slice{index, scale(), std::move(change), has_updated});
  }
  confirm_flush();
}

void replica_sync::add_to_global(server_at replica, const message::sync_slice& change) {
  payload& global = slice_records_.at(change.slice).global;
  global = with_statistics(add_change(global, change.change, change.scale, *setup_.pool),
                           change.has_updated ? change.change : global, *setup_.job, change.slice);
  self_.post(replica, message::synced_slice{change.slice, global});
}

void replica_sync::merge(message::synced_slice reply) {
  slice_records_.at(reply.slice).answer = std::move(reply.global);
  sync_slice(reply.slice);
}

void replica_sync::after_lookup_update(std::uint32_t lookup) {
  if (lookup_cycles_.empty())
    return;
  lookup_cycles_[lookup].count_update();
  sync_lookup(lookup);
}

void replica_sync::sync_lookup(std::uint32_t lookup) {
  if (!lookup_cycles_[lookup].begin())
    return;
  const auto changes = std::make_shared<message::sync_rows>(message::sync_rows{lookup, scale()});
  self_.context().offload(
      setup_.compute_thread,
      [this, changes] { lookups_.tables_of(changes->lookup).take_changes(*changes, *setup_.pool); },
      [this, changes] { self_.post(master_of_rows(), std::move(*changes)); });
}

void replica_sync::add_to_global(server_at replica, message::sync_rows changes) {
  const std::uint32_t server_group = replica.index / setup_.cluster().servers;
  const auto reply = std::make_shared<message::synced_rows>();
  self_.context().offload(
      setup_.compute_thread,
      [this, reply, server_group, changes = std::move(changes)] {
        *reply = lookups_.tables_of(changes.lookup).exchange(server_group, changes, *setup_.pool);
      },
      [this, reply, replica] { self_.post(replica, std::move(*reply)); });
}

void replica_sync::merge(message::synced_rows reply) {
  const std::uint32_t lookup = reply.lookup;
  self_.context().offload(
      setup_.compute_thread,
      [this, reply = std::move(reply)] { lookups_.tables_of(reply.lookup).merge(reply); },
      [this, lookup] {
        lookup_cycles_[lookup].end();
        sync_lookup(lookup);
        confirm_flush();
      });
}

void replica_sync::flush() {
  for (auto& [index, own] : slice_records_) {
    own.cycle.flush();
    sync_slice(index);
  }
  for (std::uint32_t lookup = 0; lookup < lookup_cycles_.size(); ++lookup) {
    lookup_cycles_[lookup].flush();
    sync_lookup(lookup);
  }
  flushing_ = true;
  confirm_flush();
}

void replica_sync::confirm_flush() {
  if (!flushing_ || std::ranges::any_of(lookup_cycles_, &sync_cycle::is_flushing) ||
      std::ranges::any_of(slice_records_,
                          [](const auto& entry) { return entry.second.cycle.is_flushing(); }))
    return;
  flushing_ = false;
  self_.post(the_barrier, message::flushed{});
}

}  // namespace troupe::internal
