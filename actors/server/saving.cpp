// The Server's part in a checkpoint: it pins each slice and table as that reaches the version, and
// writes them while training goes on.

#include "actors/server/server.hpp"

namespace troupe::internal {

void server::on(actor_address /*from*/, message::save order) {
  const auto is_there = [&](std::uint64_t reached) {
    if (!order.at_once && reached > order.version)
      throw failure("server {} was told too late to save version {}", number_, order.version);
    return order.at_once || reached == order.version;
  };
  pinned_version& pinned = pinned_[order.version];
  pinned.at_once = order.at_once;
  for (const auto& [index, state] : slices_) {
    if (is_there(state.step_of(0) + (state.updating() ? 1 : 0)) && !state.updating())
      pinned.slices.emplace(index, state.content());
  }
  for (std::uint32_t lookup = 0; lookup < lookups_.size(); ++lookup) {
    if (is_there(lookups_[lookup].step_of(0)))
      pin_rows(lookup, order.version);
  }
  write_if_whole(order.version);
}

void server::pin(std::uint32_t index) {
  const slice_state& state = find(index);
  for (auto next = pinned_.begin(); next != pinned_.end();) {
    auto& [version, pinned] = *next++;
    if (pinned.at_once || version == state.step_of(0)) {
      pinned.slices.emplace(index, state.content());
      write_if_whole(version);
    }
  }
}

void server::pin_rows(std::uint32_t lookup, std::uint64_t version) {
  const auto taken = std::make_shared<pinned_lookup>();
  context().offload(
      compute_thread_, [this, lookup, taken] { *taken = tables_[lookup].snapshot(); },
      [this, lookup, taken, version] {
        pinned_.at(version).lookups.emplace(lookup, std::move(*taken));
        write_if_whole(version);
      });
}

void server::write_if_whole(std::uint64_t version) {
  const pinned_version& pinned = pinned_.at(version);
  if (pinned.slices.size() < slices_.size() || pinned.lookups.size() < lookups_.size())
    return;
  const auto saved = std::make_shared<message::shard_saved>(message::shard_saved{version});
  for (const auto& entry : pinned.slices)
    saved->updates = std::max(saved->updates, entry.second.updates);
  for (const auto& entry : pinned.lookups)
    saved->updates = std::max(saved->updates, entry.second.updates);
  context().offload(
      storage_,
      [this, saved, content = std::move(pinned_.extract(version).mapped())] {
        saved->shard = save_server(setup_, number_, saved->version, content);
      },
      [this, saved] { post(the_tracker, std::move(*saved)); });
}

}  // namespace troupe::internal
