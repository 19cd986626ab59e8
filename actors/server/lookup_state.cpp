#include "actors/server/lookup_state.hpp"

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {

table_rows lookup_tables::read(const message::get_rows& request, buffer_pool& pool) const {
  const auto keys = request.keys.view<std::uint64_t>();
  table_rows rows;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    rows.push_back(pool.allocate<float>(keys.size() * layout_.dims[table]));
    tables_[table].pull(keys, request.kind, rows.back().writable<float>());
  }
  return rows;
}

std::optional<lookup_tables::bad_row> lookup_tables::apply(std::uint64_t update_number,
                                                           const row_shares& shares) {
  merge_keys(shares);
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    sum_gradients(shares, table);
    if (const auto key =
            tables_[table].apply({update_number, numbering_.keys(), occurrences_, gradient_}))
      return bad_row{table, *key};
  }
  return std::nullopt;
}

void lookup_tables::merge_keys(const row_shares& shares) {
  std::size_t most = 0;
  for (const message::update_rows& share : shares)
    most += share.keys.view<std::uint64_t>().size();
  numbering_.reset(most);
  places_.clear();
  occurrences_.assign(most, 0);
  for (const message::update_rows& share : shares) {
    const auto keys = share.keys.view<std::uint64_t>();
    const auto occurrences = share.occurrences.view<std::uint32_t>();
    for (std::size_t index = 0; index < keys.size(); ++index) {
      places_.push_back(numbering_.number_of(keys[index]));
      occurrences_[places_.back()] += occurrences[index];
    }
  }
  occurrences_.resize(numbering_.keys().size());
}

void lookup_tables::sum_gradients(const row_shares& shares, std::size_t table) {
  const std::size_t dim = layout_.dims[table];
  gradient_.assign(numbering_.keys().size() * dim, 0);
  std::span<const std::uint32_t> places = places_;
  for (const message::update_rows& share : shares) {
    const std::size_t count = share.keys.view<std::uint64_t>().size();
    add_rows(share.gradients[table].view<float>(), places.first(count), dim, gradient_);
    places = places.subspan(count);
  }
}

table_snapshots lookup_tables::snapshot() {
  table_snapshots snapshots;
  snapshots.reserve(tables_.size());
  for (sparse_table& table : tables_)
    snapshots.push_back(table.snapshot());
  return snapshots;
}

void lookup_state::accumulate(message::update_rows share) {
  const std::size_t keys = share.keys.view<std::uint64_t>().size();
  if (share.rank >= workers_ || share.occurrences.view<std::uint32_t>().size() != keys ||
      !are_rows_for(share.gradients, keys, layout_.dims))
    throw failure("step {}: the sparse gradient of rank {} does not match its {} keys", share.step,
                  share.rank, keys);
  if (share.step < version_)
    return;
  auto& step = shares_[share.step];
  const std::uint32_t rank = share.rank;
  step.emplace(rank, std::move(share));
}

std::optional<row_shares> lookup_state::take_update(
    std::optional<std::uint32_t> poured_contributors) {
  auto& step = shares_[version_];
  if (step.size() < poured_contributors.value_or(workers_))
    return std::nullopt;
  row_shares shares;
  for (auto& entry : step)
    shares.push_back(std::move(entry.second));
  shares_.erase(version_++);
  return shares;
}

void lookup_state::park(std::uint32_t stub, message::get_rows request) {
  const std::uint64_t version = request.version;
  parked_.emplace(version, parked_read{stub, std::move(request)});
}

std::vector<lookup_state::parked_read> lookup_state::take_readable() {
  std::vector<parked_read> reads;
  while (!parked_.empty() && parked_.begin()->first <= version_)
    reads.push_back(std::move(parked_.extract(parked_.begin()).mapped()));
  return reads;
}

std::vector<std::uint32_t> lookup_state::missing_ranks() const {
  std::vector<std::uint32_t> missing;
  const auto step = shares_.find(version_);
  for (std::uint32_t rank = 0; rank < workers_; ++rank) {
    if (step == shares_.end() || !step->second.contains(rank))
      missing.push_back(rank);
  }
  return missing;
}

}  // namespace troupe::internal
