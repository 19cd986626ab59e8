#include "actors/stub/row_router.hpp"

#include <algorithm>
#include <numeric>

#include "config/error.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {

row_router::row_router(const lookup& tables, std::size_t workers, std::uint32_t servers,
                       bool sends_counts, buffer_pool& pool)
    : tables_(tables),
      workers_(workers),
      sends_counts_(sends_counts),
      pool_(pool),
      keys_asked_(servers),
      answers_(servers) {}

bool row_router::ask(std::uint32_t rank, message::pull request) {
  if (asked_ > 0 && request.round != round_)
    throw failure("worker {} pulled rows for round {} during round {}", rank, request.round,
                  round_);
  round_ = request.round;
  askers_[rank].keys = std::move(request.keys);
  asked_ = (asked_ + 1) % workers_;
  return asked_ == 0;
}

std::vector<payload> row_router::merge_keys() {
  std::vector<payload> keys;
  for (std::uint32_t server = 0; server < answers_.size(); ++server) {
    keys.push_back(merge_keys_of(server));
    keys_asked_[server] = keys.back().view<std::uint64_t>().size();
  }
  return keys;
}

payload row_router::merge_keys_of(std::uint32_t server) {
  if (workers_ == 1) {
    const key_list& only = askers_.begin()->second.keys;
    return only.keys.part<std::uint64_t>(only.run_of(server));
  }
  numbering_.reset(keys_asked_[server]);
  for (auto& entry : askers_) {
    asker& worker = entry.second;
    const auto keys = worker.keys.keys.view<std::uint64_t>();
    const range run = worker.keys.run_of(server);
    worker.places.resize(keys.size());
    numbering_.number_more(keys.subspan(run.first, run.count),
                           std::span{worker.places}.subspan(run.first, run.count));
  }
  return pool_.copy_of(numbering_.keys());
}

void row_router::answer(std::uint32_t server, table_rows rows) {
  if (!are_rows_for(rows, keys_asked_.at(server), tables_.dims))
    throw failure("round {}: server {} sent rows that do not match the {} keys asked for", round_,
                  server, keys_asked_[server]);
  answers_[server] = std::move(rows);
}

std::map<std::uint32_t, table_rows> row_router::rows_by_rank() {
  std::map<std::uint32_t, table_rows> rows;
  for (const auto& [rank, worker] : askers_) {
    for (std::size_t table = 0; table < tables_.dims.size(); ++table)
      rows[rank].push_back(gather(worker, table));
  }
  std::fill(answers_.begin(), answers_.end(), table_rows{});
  return rows;
}

payload row_router::gather(const asker& worker, std::size_t table) const {
  const std::size_t dim = tables_.dims[table];
  if (workers_ == 1 && answers_.size() == 1 && !answers_.front().empty())
    return answers_.front()[table];
  payload rows = pool_.allocate<float>(worker.keys.ends.back() * dim);
  for (std::uint32_t server = 0; server < answers_.size(); ++server) {
    const range run = worker.keys.run_of(server);
    if (run.count == 0)
      continue;
    const auto answered = answers_[server].at(table).view<float>();
    const auto out = rows.writable<float>().subspan(run.first * dim, run.count * dim);
    if (workers_ == 1)
      std::copy(answered.begin(), answered.end(), out.begin());
    else
      gather_rows(answered, std::span{worker.places}.subspan(run.first, run.count), dim, out);
  }
  return rows;
}

message::update_rows row_router::share_of(std::uint32_t rank, const message::push_rows& push,
                                          std::uint32_t server) const {
  const key_list& pulled = askers_.at(rank).keys;
  if (tables_.is_frozen)
    return {push.lookup, push.step, rank, {}, {}, table_rows(tables_.dims.size())};
  const range run = pulled.run_of(server);
  message::update_rows share{push.lookup, push.step, rank, pulled.keys.part<std::uint64_t>(run)};
  if (sends_counts_)
    share.occurrences = pulled.occurrences.part<std::uint32_t>(run);
  for (std::size_t table = 0; table < tables_.dims.size(); ++table) {
    const std::size_t dim = tables_.dims[table];
    share.gradients.push_back(
        push.gradients.at(table).part<float>({run.first * dim, run.count * dim}));
  }
  if (!tables_.frozen_fields.empty())
    drop_frozen_keys(pulled.fields.view<std::uint32_t>().subspan(run.first, run.count), share);
  return share;
}

void row_router::drop_frozen_keys(std::span<const std::uint32_t> fields,
                                  message::update_rows& share) const {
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
