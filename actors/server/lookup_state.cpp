#include "actors/server/lookup_state.hpp"

#include "config/error.hpp"

namespace troupe::internal {

lookup_state::lookup_state(const lookup& layout, const steps_by_group& groups,
                           std::uint32_t workers, bool counts_keys)
    : layout_(layout), workers_(workers), counts_keys_(counts_keys) {
  for (const auto& [group, step] : groups)
    groups_[group] = {step, step};
}

void lookup_state::accumulate(message::update_rows update) {
  group_record& record = groups_.at(update.group);
  for (sparse_share& share : update.shares) {
    const std::uint32_t rank = share.rank;
    const std::size_t keys = share.keys.view<std::uint64_t>().size();
    const std::size_t counts = share.occurrences.view<std::uint32_t>().size();
    if (rank >= workers_ || counts != (counts_keys_ ? keys : 0) ||
        !are_rows_for(share.gradients, keys, layout_.dims))
      throw failure("step {}: the sparse gradient of rank {} does not match its {} keys",
                    update.step, rank, keys);
    if (update.step >= record.step)
      record.shares[update.step].emplace(rank, std::move(share));
  }
}

const lookup_state::shares_by_rank& lookup_state::next_shares(std::uint32_t group) const {
  static const shares_by_rank none;
  const group_record& record = groups_.at(group);
  const auto found = record.shares.find(record.step);
  return found == record.shares.end() ? none : found->second;
}

bool lookup_state::is_whole(std::uint32_t group,
                            std::optional<std::uint32_t> poured_contributors) const {
  return next_shares(group).size() >= poured_contributors.value_or(workers_);
}

row_shares lookup_state::shares_of(std::uint32_t group) const {
  row_shares shares;
  for (const auto& entry : next_shares(group))
    shares.push_back(entry.second);
  return shares;
}

row_shares lookup_state::take_update(std::uint32_t group) {
  group_record& record = groups_.at(group);
  row_shares shares;
  if (auto step = record.shares.extract(record.step++)) {
    shares.reserve(step.mapped().size());
    for (auto& entry : step.mapped())
      shares.push_back(std::move(entry.second));
  }
  return shares;
}

void lookup_state::park(std::uint32_t stub, message::get_rows request) {
  auto& parked = groups_.at(request.group).parked;
  const std::uint64_t version = request.version;
  parked.emplace(version, parked_read{stub, std::move(request)});
}

std::vector<lookup_state::parked_read> lookup_state::take_readable() {
  std::vector<parked_read> reads;
  for (auto& entry : groups_) {
    auto& parked = entry.second.parked;
    while (!parked.empty() && parked.begin()->first <= entry.second.step)
      reads.push_back(std::move(parked.extract(parked.begin()).mapped()));
  }
  return reads;
}

std::vector<std::uint32_t> lookup_state::missing_ranks(std::uint32_t group) const {
  std::vector<std::uint32_t> missing;
  for (std::uint32_t rank = 0; rank < workers_; ++rank) {
    if (!next_shares(group).contains(rank))
      missing.push_back(rank);
  }
  return missing;
}

}  // namespace troupe::internal
