#include "actors/stub/stub.hpp"

namespace troupe::internal {

stub::stub(training_setup setup, executor& lane)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      lane_(lane),
      unanswered_servers_(layout().lookups.size()),
      sampling_load_(setup_.job->checks_balance()) {
  for (const lookup& tables : layout().lookups)
    routers_.emplace_back(tables, setup_.ranks.size(), layout().settings.servers, *setup_.pool);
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
    shell().offload(lane_, std::move(work), std::move(then));
    return;
  }
  work();
  then();
}

void stub::on(actor_address from, message::pull request) {
  const std::uint32_t lookup = request.lookup;
  if (sampling_load_ && request.round < setup_.last_step())
    post(the_barrier,
         message::load_sample{request.round, measure_load(request, layout().lookups.at(lookup))});
  if (!routers_.at(lookup).ask(from.index, std::move(request)))
    return;
  const auto keys = std::make_shared<std::vector<payload>>();
  route([this, lookup, keys] { *keys = routers_[lookup].merge_keys(); },
        [this, lookup, keys] { ask_servers(lookup, std::move(*keys)); });
}

void stub::ask_servers(std::uint32_t lookup, std::vector<payload> keys) {
  const std::uint64_t round = routers_[lookup].round();
  const pull_kind kind = round < setup_.last_step() ? pull_kind::training : pull_kind::evaluation;
  for (std::uint32_t server = 0; server < keys.size(); ++server) {
    if (keys[server].empty())
      continue;
    unanswered_servers_[lookup].insert(server);
    post(server_at{server}, message::get_rows{lookup, std::min(round, setup_.last_step()), kind,
                                              std::move(keys[server])});
  }
  deal_if_answered(lookup);
}

void stub::on(actor_address from, message::row_values reply) {
  if (unanswered_servers_.at(reply.lookup).erase(from.index) == 0)
    return;
  routers_[reply.lookup].answer(from.index, std::move(reply.rows));
  deal_if_answered(reply.lookup);
}

void stub::deal_if_answered(std::uint32_t lookup) {
  if (!unanswered_servers_[lookup].empty())
    return;
  const auto dealt = std::make_shared<std::map<std::uint32_t, table_rows>>();
  route([this, lookup, dealt] { *dealt = routers_[lookup].deal_rows(); },
        [this, lookup, dealt] {
          for (auto& [rank, rows] : *dealt)
            post(worker_at{rank}, message::pulled_rows{lookup, std::move(rows)});
        });
}

void stub::on(actor_address from, message::push_rows push) {
  for (std::uint32_t server = 0; server < layout().settings.servers; ++server)
    post(server_at{server}, routers_.at(push.lookup).share_of(from.index, push, server));
}

void stub::on(actor_address /*from*/, message::sampled_enough /*order*/) {
  sampling_load_ = false;
}

std::optional<awaited> stub::waiting_for() const {
  for (std::size_t lookup = 0; lookup < routers_.size(); ++lookup) {
    if (unanswered_servers_[lookup].empty())
      continue;
    awaited wait{fmt::format("step {}", routers_[lookup].round()), "rows"};
    for (const std::uint32_t server : unanswered_servers_[lookup])
      wait.whom.push_back(server_at{server});
    return wait;
  }
  return awaited_values();
}

}  // namespace troupe::internal
