#include "actors/stub/row_router.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {

row_router::row_router(const lookup& tables, std::size_t workers,
                       const std::vector<bool>& is_remote, bool sends_counts, buffer_pool& pool)
    : tables_(tables), workers_(workers), sends_counts_(sends_counts), pool_(pool) {
  for (const bool remote : is_remote)
    servers_.push_back({.merges_keys = remote && workers > 1});
}

bool row_router::ask(std::uint32_t rank, message::pull request) {
  if (asked_ > 0 && request.round != round_)
    throw failure("worker {} pulled rows for round {} during round {}", rank, request.round,
                  round_);
  round_ = request.round;
  askers_[rank].keys = std::move(request.keys);
  asked_ = (asked_ + 1) % workers_;
  return asked_ == 0;
}

std::vector<std::vector<payload>> row_router::lists_by_server() {
  std::vector<std::vector<payload>> lists;
  lists.reserve(servers_.size());
  for (std::uint32_t server = 0; server < servers_.size(); ++server) {
    lists.push_back(servers_[server].merges_keys ? merged_list(server) : own_lists(server));
    std::erase_if(lists.back(), [](const payload& keys) { return keys.empty(); });
  }
  return lists;
}

std::vector<payload> row_router::merged_list(std::uint32_t server) {
  numbering_.reset(servers_[server].keys_asked);
  for (auto& entry : askers_) {
    asker& worker = entry.second;
    const auto keys = worker.keys.keys.view<std::uint64_t>();
    const range run = worker.keys.run_of(server);
    worker.places.resize(keys.size());
    numbering_.number_more(keys.subspan(run.first, run.count),
                           std::span{worker.places}.subspan(run.first, run.count));
  }
  servers_[server].keys_asked = numbering_.keys().size();
  return {pool_.copy_of(numbering_.keys())};
}

std::vector<payload> row_router::own_lists(std::uint32_t server) {
  std::vector<payload> lists;
  lists.reserve(workers_);
  std::size_t count = 0;
  for (auto& entry : askers_) {
    asker& worker = entry.second;
    const range run = worker.keys.run_of(server);
    lists.push_back(worker.keys.keys.part<std::uint64_t>(run));
    worker.first_rows.resize(servers_.size());
    worker.first_rows[server] = std::exchange(count, count + run.count);
  }
  servers_[server].keys_asked = count;
  return lists;
}

void row_router::answer(std::uint32_t server, table_rows rows) {
  server_state& state = servers_.at(server);
  if (!are_rows_for(rows, state.keys_asked, tables_.dims))
    throw failure("round {}: server {} sent rows that do not match the {} keys asked for", round_,
                  server, state.keys_asked);
  state.answer = std::move(rows);
}

std::map<std::uint32_t, table_rows> row_router::rows_by_rank() {
  std::map<std::uint32_t, table_rows> rows;
  for (const auto& [rank, worker] : askers_) {
    for (std::size_t table = 0; table < tables_.dims.size(); ++table)
      rows[rank].push_back(gather(worker, table));
  }
  for (server_state& state : servers_)
    state.answer.clear();
  return rows;
}

payload row_router::gather(const asker& worker, std::size_t table) const {
  const std::size_t dim = tables_.dims[table];
  const std::size_t count = worker.keys.ends.back() * dim;
  if (const server_state& only = servers_.front();
      servers_.size() == 1 && !only.merges_keys && count > 0)
    return only.answer.at(table).part<float>({worker.first_rows.front() * dim, count});
  payload rows = pool_.allocate<float>(count);
  for (std::uint32_t server = 0; server < servers_.size(); ++server) {
    const range run = worker.keys.run_of(server);
    if (run.count == 0)
      continue;
    const auto answered = servers_[server].answer.at(table).view<float>();
    const auto out = rows.writable<float>().subspan(run.first * dim, run.count * dim);
    if (servers_[server].merges_keys)
      gather_rows(answered, std::span{worker.places}.subspan(run.first, run.count), dim, out);
    else
      std::ranges::copy(answered.subspan(worker.first_rows[server] * dim, out.size()), out.begin());
  }
  return rows;
}

bool row_router::push(std::uint32_t rank, const message::push_rows& gradients) {
  const std::vector<sparse_share>& held = servers_.front().shares;
  if (std::ranges::count(held, rank, &sparse_share::rank) > 0)
    return false;
  for (std::uint32_t server = 0; server < servers_.size(); ++server) {
    servers_[server].shares.reserve(workers_);
    servers_[server].shares.push_back(share_of(rank, gradients.gradients, server));
  }
  return held.size() == workers_;
}

std::vector<sparse_share> row_router::take_shares(std::uint32_t server) {
  return std::exchange(servers_[server].shares, {});
}

sparse_share row_router::share_of(std::uint32_t rank, const table_rows& gradients,
                                  std::uint32_t server) const {
  const key_list& pulled = askers_.at(rank).keys;
  if (tables_.is_frozen)
    return {rank, {}, {}, table_rows(tables_.dims.size())};
  const range run = pulled.run_of(server);
  sparse_share share{rank, pulled.keys.part<std::uint64_t>(run)};
  if (sends_counts_)
    share.occurrences = pulled.occurrences.part<std::uint32_t>(run);
  for (std::size_t table = 0; table < tables_.dims.size(); ++table) {
    const std::size_t dim = tables_.dims[table];
    share.gradients.push_back(gradients.at(table).part<float>({run.first * dim, run.count * dim}));
  }
  if (!tables_.frozen_fields.empty())
    drop_frozen_keys(pulled.fields.view<std::uint32_t>().subspan(run.first, run.count), share);
  return share;
}

void row_router::drop_frozen_keys(std::span<const std::uint32_t> fields,
                                  sparse_share& share) const {
  std::vector<std::uint32_t> places;
  std::vector<std::uint64_t> keys;
  std::vector<std::uint32_t> occurrences;
  for (std::uint32_t place = 0; place < fields.size(); ++place) {
    if (tables_.frozen_fields.at(fields[place]))
      continue;
    places.push_back(place);
    keys.push_back(share.keys.view<std::uint64_t>()[place]);
    if (sends_counts_)
      occurrences.push_back(share.occurrences.view<std::uint32_t>()[place]);
  }
  share.keys = pool_.copy_of<std::uint64_t>(keys);
  share.occurrences = pool_.copy_of<std::uint32_t>(occurrences);
  for (std::size_t table = 0; table < tables_.dims.size(); ++table) {
    payload kept = pool_.allocate<float>(places.size() * tables_.dims[table]);
    gather_rows(share.gradients[table].view<float>(), places, tables_.dims[table],
                kept.writable<float>());
    share.gradients[table] = std::move(kept);
  }
}

sparse_load measure_load(const message::pull& request, const lookup& tables) {
  const std::uint64_t bytes_each =
      sizeof(std::uint64_t) +
      sizeof(float) * std::accumulate(tables.dims.begin(), tables.dims.end(), std::uint64_t{0});
  const auto keys = request.keys.keys.view<std::uint64_t>();
  const auto occurrences = request.keys.occurrences.view<std::uint32_t>();
  const auto fields = request.keys.fields.view<std::uint32_t>();
  sparse_load load{std::vector<std::uint64_t>(request.keys.ends.size())};
  // A key that is lighter than so many others need not be listed.
  std::uint64_t least_bytes = 0;
  for (std::uint32_t server = 0; server < load.bytes_by_server.size(); ++server) {
    const range run = request.keys.run_of(server);
    std::uint64_t total = 0;
    // Frequent keys appear early in a batch, and so lie at the end of their run.
    for (std::size_t index = run.end(); index-- > run.first;) {
      const std::uint64_t bytes = occurrences[index] * bytes_each;
      total += bytes;
      if (bytes < least_bytes)
        continue;
      load.heaviest.push_back({keys[index], request.lookup, fields[index], bytes});
      if (load.heaviest.size() == 4 * heavy_keys_sampled) {
        keep_heaviest(load.heaviest, heavy_keys_sampled);
        least_bytes = load.heaviest.back().bytes;
      }
    }
    load.bytes_by_server[server] = total;
  }
  keep_heaviest(load.heaviest, heavy_keys_sampled);
  return load;
}

}  // namespace troupe::internal
