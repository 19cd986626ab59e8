#include "actors/stub/row_exchange.hpp"

namespace troupe::internal {
namespace {

/// For each of the group's Servers, whether payloads reach it as bytes and not as references.
std::vector<bool> find_remote_servers(const training_setup& setup, std::uint32_t group) {
  std::vector<bool> is_remote(setup.job->layout.settings.servers);
  for (std::uint32_t server = 0; server < is_remote.size(); ++server) {
    const node_index host = setup.actors.servers.at(setup.server_for(group, server).index);
    is_remote[server] =
        host != setup.here && (setup.pool->shared_region() == nullptr ||
                               !share_a_machine(setup.cluster(), setup.nodes, setup.here, host));
  }
  return is_remote;
}

}  // namespace

row_exchange::row_exchange(actor_self self, const training_setup& setup, executor& compute_thread,
                           std::uint32_t group, std::uint32_t lookup, std::size_t workers)
    : self_(self),
      setup_(setup),
      compute_thread_(compute_thread),
      router_(setup.job->layout.lookups[lookup], workers, find_remote_servers(setup, group),
              setup.counts_keys(lookup), *setup.pool),
      request_{.lookup = lookup, .group = group},
      samples_load_(group == 0 && setup.job->checks_balance()) {}

void row_exchange::run(bool is_heavy, std::function<void()> work, std::function<void()> then) {
  if (is_heavy) {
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
  const auto lists = std::make_shared<std::vector<std::vector<payload>>>();
  run(
      router_.merges_keys(), [this, lists] { *lists = router_.lists_by_server(); },
      [this, lists] { ask_servers(std::move(*lists)); });
}

void row_exchange::ask_servers(std::vector<std::vector<payload>> lists) {
  for (std::uint32_t server = 0; server < lists.size(); ++server) {
    if (lists[server].empty())
      continue;
    unanswered_servers_.insert(server);
    message::get_rows request = request_;
    request.key_lists = std::move(lists[server]);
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
  run(
      setup_.ranks.size() > 1, [this, by_rank] { *by_rank = router_.rows_by_rank(); },
      [this, by_rank] {
        for (auto& [rank, own] : *by_rank)
          self_.post(worker_at{setup_.worker_of(request_.group, rank)},
                     message::pulled_rows{request_.lookup, std::move(own),
                                          samples_load_ || router_.needs_counts()});
      });
}

void row_exchange::push(std::uint32_t rank, const message::push_rows& gradients) {
  if (!router_.push(rank, gradients))
    return;
  for (std::uint32_t server = 0; server < setup_.job->layout.settings.servers; ++server)
    self_.post(setup_.server_for(request_.group, server),
               message::update_rows{request_.lookup, gradients.step, router_.take_shares(server),
                                    request_.group});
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
