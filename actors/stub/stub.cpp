#include "actors/stub/stub.hpp"

namespace troupe::internal {

stub::stub(training_setup setup, executor& compute_thread)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      compute_thread_(compute_thread),
      sampling_load_(setup_.job->checks_balance()) {
  std::map<std::uint32_t, std::size_t> workers_by_group;
  for (const neighbours& seat : setup_.ranks)
    ++workers_by_group[setup_.group_of(seat.rank)];
  for (const auto& [group, workers] : workers_by_group) {
    for (std::uint32_t lookup = 0; lookup < layout().lookups.size(); ++lookup)
      rows_.emplace(std::pair{group, lookup}, row_desk{{layout().lookups[lookup], workers,
                                                        layout().settings.servers, *setup_.pool},
                                                       {.lookup = lookup, .group = group}});
  }
}

std::uint32_t stub::place_in(std::uint32_t bucket, std::uint32_t worker) const {
  const auto& ranks = layout().buckets.at(bucket).contributors;
  return static_cast<std::uint32_t>(std::ranges::lower_bound(ranks, setup_.rank_of(worker)) -
                                    ranks.begin());
}

void stub::on(actor_address from, message::fetch request) {
  shelf& place = shelves_[{from.index, request.bucket}];
  place.wanted_version = request.version;
  if (place.newest)
    hand_over(from.index, place);
  else
    get_first_values(from.index, request.bucket);
}

void stub::provide(std::uint32_t worker, message::bucket_values values) {
  const cluster_spec& cluster = setup_.cluster();
  const auto servers_of = [&](std::uint32_t user) {
    return cluster.server_group_of(setup_.group_of(user));
  };
  for (auto other = shelves_.begin(); cluster.share_parameters && other != shelves_.end();
       ++other) {
    auto& held = other->second.newest;
    if (held && held->bucket == values.bucket &&
        setup_.group_of(other->first.first) != setup_.group_of(worker) &&
        servers_of(other->first.first) == servers_of(worker))
      held->values = values.values;
  }
  shelf& place = shelves_[{worker, values.bucket}];
  place.newest = std::move(values);
  hand_over(worker, place);
}

void stub::hand_over(std::uint32_t worker, shelf& place) {
  if (place.wanted_version != place.newest->version)
    return;
  place.wanted_version.reset();
  post(worker_at{worker}, *place.newest);
}

std::map<std::uint32_t, std::uint64_t> stub::bucket_versions() const {
  std::map<std::uint32_t, std::uint64_t> versions;
  for (const auto& entry : shelves_) {
    if (const auto& held = entry.second.newest)
      versions[held->bucket] = std::max(versions[held->bucket], held->version);
  }
  return versions;
}

void stub::route(std::function<void()> work, std::function<void()> then) {
  if (setup_.ranks.size() > 1) {
    context().offload(compute_thread_, std::move(work), std::move(then));
    return;
  }
  work();
  then();
}

void stub::on(actor_address from, message::pull request) {
  const std::uint32_t group = setup_.group_of(from.index);
  row_desk& rows = rows_.at({group, request.lookup});
  if (sampling_load_ && group == 0 && request.kind == pull_kind::training)
    post(the_barrier,
         message::load_sample{request.version,
                              measure_load(request, layout().lookups[request.lookup])});
  rows.request.version = request.version;
  rows.request.kind = request.kind;
  if (!rows.router.ask(setup_.rank_of(from.index), std::move(request)))
    return;
  const auto keys = std::make_shared<std::vector<payload>>();
  route([&rows, keys] { *keys = rows.router.merge_keys(); },
        [this, &rows, keys] { ask_servers(rows, std::move(*keys)); });
}

void stub::ask_servers(row_desk& rows, std::vector<payload> keys) {
  for (std::uint32_t server = 0; server < keys.size(); ++server) {
    if (keys[server].empty())
      continue;
    rows.unanswered_servers.insert(server);
    message::get_rows request = rows.request;
    request.keys = std::move(keys[server]);
    post(setup_.server_for(rows.request.group, server), std::move(request));
  }
  deal_if_answered(rows);
}

void stub::on(actor_address from, message::row_values reply) {
  row_desk& rows = rows_.at({reply.group, reply.lookup});
  const std::uint32_t server = from.index % layout().settings.servers;
  if (rows.unanswered_servers.erase(server) == 0)
    return;
  rows.router.answer(server, std::move(reply.rows));
  deal_if_answered(rows);
}

void stub::deal_if_answered(row_desk& rows) {
  if (!rows.unanswered_servers.empty())
    return;
  const auto dealt = std::make_shared<std::map<std::uint32_t, table_rows>>();
  route([&rows, dealt] { *dealt = rows.router.deal_rows(); },
        [this, &rows, dealt] {
          for (auto& [rank, own] : *dealt)
            post(worker_at{setup_.worker_of(rows.request.group, rank)},
                 message::pulled_rows{rows.request.lookup, std::move(own)});
        });
}

void stub::on(actor_address from, message::push_rows push) {
  const std::uint32_t group = setup_.group_of(from.index);
  const row_router& router = rows_.at({group, push.lookup}).router;
  for (std::uint32_t server = 0; server < layout().settings.servers; ++server) {
    message::update_rows share = router.share_of(setup_.rank_of(from.index), push, server);
    share.group = group;
    post(setup_.server_for(group, server), std::move(share));
  }
}

void stub::on(actor_address /*from*/, message::sampled_enough /*order*/) {
  sampling_load_ = false;
}

std::optional<awaited> stub::waiting_for() const {
  for (const auto& entry : rows_) {
    const row_desk& rows = entry.second;
    if (rows.unanswered_servers.empty())
      continue;
    awaited wait{fmt::format("step {}", rows.request.version), "rows"};
    for (const std::uint32_t server : rows.unanswered_servers)
      wait.whom.push_back(setup_.server_for(rows.request.group, server));
    return wait;
  }
  return awaited_values();
}

}  // namespace troupe::internal
