#include "actors/stub/row_exchange.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

bool admits_by_count(const prepared_job& job, std::uint32_t lookup) {
  return std::ranges::any_of(job.layout.lookups[lookup].tables,
                             [&](std::size_t table) { return job.tables[table].admit_count > 1; });
}

}  // namespace

row_exchange::row_exchange(actor_self self, const training_setup& setup, executor& compute_thread,
                           std::uint32_t group, std::uint32_t lookup, std::size_t workers)
    : self_(self),
      setup_(setup),
      compute_thread_(compute_thread),
      router_(setup.job->layout.lookups[lookup], workers, setup.job->layout.settings.servers,
              admits_by_count(*setup.job, lookup), *setup.pool),
      request_{.lookup = lookup, .group = group},
      samples_load_(group == 0 && setup.job->checks_balance()) {}

void row_exchange::run(std::function<void()> work, std::function<void()> then) {
  if (setup_.ranks.size() > 1) {
    self_.context().offload(compute_thread_, std::move(work), std::move(then));
    return;
  }
  work();
  then();
}

void row_exchange::pull(std::uint32_t rank, message::pull request) {
  const lookup& tables = setup_.job->layout.lookups[request_.lookup];
  if (samples_load_ && request.kind == pull_kind::training)
    self_.post(the_barrier, message::load_sample{request.version, measure_load(request, tables)});
  request_.version = request.version;
  // A frozen key never gets the first values that training would read, and those of a new feature
  // must not reach the scores before it has had an update.
  const bool hides_first_values = tables.is_frozen || !tables.frozen_fields.empty() ||
                                  (request.version == 0 && setup_.job->adds_features());
  request_.kind = hides_first_values ? pull_kind::evaluation : request.kind;
  if (!router_.ask(rank, std::move(request)))
    return;
  const auto keys = std::make_shared<std::vector<payload>>();
  run([this, keys] { *keys = router_.merge_keys(); },
      [this, keys] { ask_servers(std::move(*keys)); });
}

void row_exchange::ask_servers(std::vector<payload> keys) {
  for (std::uint32_t server = 0; server < keys.size(); ++server) {
    if (keys[server].empty())
      continue;
    unanswered_servers_.insert(server);
    message::get_rows request = request_;
    request.keys = std::move(keys[server]);
    self_.post(setup_.server_for(request_.group, server), std::move(request));
  }
  answer_workers_if_whole();
}

void row_exchange::add_rows(server_at sender, table_rows rows) {
  const std::uint32_t server = sender.index % setup_.job->layout.settings.servers;
  if (unanswered_servers_.erase(server) == 0)
    return;
  router_.answer(server, std::move(rows));
  answer_workers_if_whole();
}

void row_exchange::answer_workers_if_whole() {
  if (!unanswered_servers_.empty())
    return;
  const auto by_rank = std::make_shared<std::map<std::uint32_t, table_rows>>();
  run([this, by_rank] { *by_rank = router_.rows_by_rank(); },
      [this, by_rank] {
        for (auto& [rank, own] : *by_rank)
          self_.post(worker_at{setup_.worker_of(request_.group, rank)},
                     message::pulled_rows{request_.lookup, std::move(own),
                                          samples_load_ || router_.needs_counts()});
      });
}

void row_exchange::push(std::uint32_t rank, const message::push_rows& gradients) {
  for (std::uint32_t server = 0; server < setup_.job->layout.settings.servers; ++server) {
    message::update_rows share = router_.share_of(rank, gradients, server);
    share.group = request_.group;
    self_.post(setup_.server_for(request_.group, server), std::move(share));
  }
}

std::optional<awaited> row_exchange::waiting_for() const {
  if (unanswered_servers_.empty())
    return std::nullopt;
  awaited wait{fmt::format("step {}", request_.version), "rows"};
  for (const std::uint32_t server : unanswered_servers_)
    wait.whom.push_back(setup_.server_for(request_.group, server));
  return wait;
}

}  // namespace troupe::internal
