// The Server's part in keeping server groups together, as a replica and as a master.

#include "actors/server/server.hpp"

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

server_at server::master_in(std::uint32_t server_group) const {
  const std::uint32_t servers = setup_.cluster().servers;
  return {server_group * servers + number_ % servers};
}

server_at server::master_of_rows() const {
  return master_in(number_ % setup_.cluster().servers % setup_.cluster().server_groups);
}

float server::sync_scale() const {
  // What the first group learns alone is no mean over groups.
  if (warming_up_)
    return 1;
  return static_cast<float>(
      setup_.job->spec.train.sync_scale.value_or(1.0 / setup_.cluster().server_groups));
}

void server::note_step(std::uint64_t step) {
  warming_up_ = warming_up_ && step < setup_.start.alone_until;
}

void server::sync(std::uint32_t index) {
  slice_state& state = find(index);
  synced_slice_state& own = synced_slices_.at(index);
  const prepared_job& job = *setup_.job;
  const payload& values = state.content().values;
  if (own.answer && !state.updating()) {
    const payload global = *std::exchange(own.answer, std::nullopt);
    state.replace_values(with_statistics(own.replica.merge(values, global, *setup_.pool),
                                         own.cycle.has_updates() ? values : global, job, index));
    own.cycle.end();
  }
  if (const bool has_updated = own.cycle.has_updates(); own.cycle.begin())
    post(master_in(job.layout.slices[index].master_group),
         message::sync_slice{
             index, sync_scale(),
             with_statistics(own.replica.take_change(values, *setup_.pool), values, job, index),
             has_updated});
  confirm_flush();
}

void server::on(actor_address from, message::sync_slice change) {
  payload& global = synced_slices_.at(change.slice).global;
  global = with_statistics(add_change(global, change.change, change.scale, *setup_.pool),
                           change.has_updated ? change.change : global, *setup_.job, change.slice);
  post(server_at{from.index}, message::synced_slice{change.slice, global});
}

void server::on(actor_address /*from*/, message::synced_slice reply) {
  synced_slices_.at(reply.slice).answer = std::move(reply.global);
  sync(reply.slice);
}

void server::sync_rows(std::uint32_t lookup) {
  if (!row_cycles_[lookup].begin())
    return;
  const auto changes =
      std::make_shared<message::sync_rows>(message::sync_rows{lookup, sync_scale()});
  context().offload(
      compute_thread_,
      [this, changes] { tables_[changes->lookup].take_changes(*changes, *setup_.pool); },
      [this, changes] { post(master_of_rows(), std::move(*changes)); });
}

void server::on(actor_address from, message::sync_rows changes) {
  const auto reply = std::make_shared<message::synced_rows>();
  context().offload(
      compute_thread_,
      [this, reply, group = from.index / setup_.cluster().servers, changes = std::move(changes)] {
        *reply = tables_.at(changes.lookup).exchange(group, changes, *setup_.pool);
      },
      [this, reply, from] { post(server_at{from.index}, std::move(*reply)); });
}

void server::on(actor_address /*from*/, message::synced_rows reply) {
  const std::uint32_t lookup = reply.lookup;
  context().offload(
      compute_thread_, [this, reply = std::move(reply)] { tables_.at(reply.lookup).merge(reply); },
      [this, lookup] {
        row_cycles_[lookup].end();
        sync_rows(lookup);
        confirm_flush();
      });
}

void server::on(actor_address /*from*/, message::flush /*order*/) {
  for (auto& [index, own] : synced_slices_) {
    own.cycle.flush();
    sync(index);
  }
  for (std::uint32_t lookup = 0; lookup < row_cycles_.size(); ++lookup) {
    row_cycles_[lookup].flush();
    sync_rows(lookup);
  }
  flushing_ = true;
  confirm_flush();
}

void server::confirm_flush() {
  if (!flushing_ || std::ranges::any_of(row_cycles_, &sync_cycle::is_flushing) ||
      std::ranges::any_of(synced_slices_,
                          [](const auto& entry) { return entry.second.cycle.is_flushing(); }))
    return;
  flushing_ = false;
  post(the_barrier, message::flushed{});
}

}  // namespace troupe::internal
