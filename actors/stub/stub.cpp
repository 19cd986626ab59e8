#include "actors/stub/stub.hpp"

#include <algorithm>

namespace troupe::internal {

stub::stub(training_setup setup, executor& compute_thread)
    : logic_of(setup.generation, setup.wait_timeout()),
      setup_(std::move(setup)),
      compute_thread_(compute_thread),
      values_(actor_self(*this), setup_) {
  std::map<std::uint32_t, std::size_t> workers_by_group;
  for (const neighbours& local : setup_.ranks)
    ++workers_by_group[setup_.group_of(local.rank)];
  for (const auto& [group, workers] : workers_by_group) {
    for (std::uint32_t lookup = 0; lookup < layout().lookups.size(); ++lookup)
      rows_.try_emplace({group, lookup}, actor_self(*this), setup_, compute_thread, group, lookup,
                        workers);
  }
}

std::uint32_t stub::place_in(std::uint32_t bucket, std::uint32_t worker) const {
  const auto& ranks = layout().buckets.at(bucket).contributors;
  return static_cast<std::uint32_t>(std::ranges::lower_bound(ranks, setup_.rank_of(worker)) -
                                    ranks.begin());
}

void stub::on(actor_address from, message::fetch request) {
  if (!values_.fetch(from.index, request))
    get_first_values(from.index, request.bucket);
}

void stub::on(actor_address from, message::pull request) {
  row_exchange& rows = rows_.at({setup_.group_of(from.index), request.lookup});
  rows.pull(setup_.rank_of(from.index), std::move(request));
}

void stub::on(actor_address from, message::row_values reply) {
  rows_.at({reply.group, reply.lookup}).add_rows(server_at{from.index}, std::move(reply.rows));
}

void stub::on(actor_address from, message::push_rows push) {
  rows_.at({setup_.group_of(from.index), push.lookup}).push(setup_.rank_of(from.index), push);
}

void stub::on(actor_address /*from*/, message::sampled_enough /*order*/) {
  for (auto& entry : rows_)
    entry.second.stop_sampling();
}

std::optional<awaited> stub::waiting_for() const {
  for (const auto& entry : rows_) {
    if (auto wait = entry.second.waiting_for())
      return wait;
  }
  return awaited_values();
}

}  // namespace troupe::internal
