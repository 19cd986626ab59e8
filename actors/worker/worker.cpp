#include "actors/worker/worker.hpp"

#include <algorithm>

namespace troupe::internal {

worker::worker(training_setup setup, std::uint32_t rank, executor& lane)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      rank_(rank),
      lane_(lane),
      round_(setup_.start.step),
      allowed_until_(round_ + 1),
      fetches_(setup_.job->layout.buckets.size()),
      pulls_(setup_.job->layout.lookups.size()) {
  buffers_.values.resize(fetches_.size());
  buffers_.gradients.resize(fetches_.size());
  buffers_.keys.resize(pulls_.size());
  buffers_.rows.resize(pulls_.size());
  buffers_.row_gradients.resize(pulls_.size());
}

void worker::on(actor_address from, message::load /*order*/) {
  shell().offload(
      lane_, [this] { algorithm_ = make_worker_algorithm(setup_, rank_); },
      [this, from] { post(trainer_at{from.index}, message::loaded{}); });
}

void worker::on(actor_address /*from*/, message::run /*order*/) {
  state_ = state::between_rounds;
  begin_round();
}

void worker::on(actor_address /*from*/, message::release released) {
  allowed_until_ = released.round + 1 + round_lead;
  halt_round_ = released.halt_round;
  if (state_ == state::between_rounds)
    begin_round();
}

std::optional<batch_number> worker::batch_of(std::uint64_t round) const {
  if (round < setup_.last_step())
    return batch_number{phase::train, round};
  if (round < setup_.first_test_round())
    return batch_number{phase::validation, round - setup_.last_step()};
  if (round < setup_.end_round())
    return batch_number{phase::test, round - setup_.first_test_round()};
  return std::nullopt;
}

void worker::begin_round() {
  if (round_ >= std::min(halt_round_, setup_.end_round())) {
    state_ = state::completed;
    post(the_barrier, message::complete{});
  } else if (round_ < allowed_until_) {
    state_ = state::in_round;
    order_ = {*batch_of(round_), batch_of(round_ + 1), std::min(round_, setup_.last_step())};
    operations_ = &algorithm_->operations(order_.batch.set);
    exchanges_.clear();
    for (const operation& task : *operations_) {
      if (!task.ranks.empty() && task.subject >= buffers_.exchanged.size())
        buffers_.exchanged.resize(task.subject + 1);
    }
    progress_.begin(*operations_);
    advance();
  }
}

void worker::advance() {
  for (const std::size_t index : progress_.start_exchanges())
    start_exchange(index);
  if (!computing_)
    start_compute();
  if (progress_.done())
    end_round();
}

void worker::start_exchange(std::size_t index) {
  const operation& task = (*operations_)[index];
  const stub_at door{setup_.here};
  if (task.kind == operation_kind::fetch) {
    fetches_[task.subject] = index;
    post(door, message::fetch{task.subject, std::min(round_, setup_.last_step())});
  } else if (task.kind == operation_kind::push) {
    post(door, message::push{task.subject, round_, std::move(buffers_.gradients[task.subject]),
                             buffers_.weightless});
    progress_.finish(index);
  } else if (task.kind == operation_kind::pull) {
    pulls_[task.subject] = index;
    post(door, message::pull{task.subject, round_, std::move(buffers_.keys[task.subject])});
  } else if (task.kind == operation_kind::push_rows) {
    post(door, message::push_rows{task.subject, round_,
                                  std::exchange(buffers_.row_gradients[task.subject], {})});
    progress_.finish(index);
  } else {
    exchanges_[task.subject] = index;
    post(collective_at{rank_}, call_for(task));
  }
}

message::collective_call worker::call_for(const operation& task) {
  message::collective_call call{
      {0, round_, task.subject}, {}, std::move(buffers_.exchanged[task.subject]), task.ranks};
  if (task.kind == operation_kind::collective) {
    call.signature = {.element = element_format::of<double>(),
                      .count = call.buffer.view<double>().size()};
    return call;
  }
  call.signature = {
      .kind = collective_kind::transfer, .count = call.buffer.view<float>().size(), .root = 1};
  call.group.insert(task.kind == operation_kind::send ? call.group.end() : call.group.begin(),
                    rank_);
  return call;
}

void worker::start_compute() {
  const std::vector<std::size_t> run = progress_.start_compute();
  if (run.empty())
    return;
  computing_ = true;
  shell().offload(
      lane_,
      [this, run] {
        for (const std::size_t index : run)
          algorithm_->compute((*operations_)[index], order_, buffers_);
      },
      [this, run] {
        computing_ = false;
        for (const std::size_t index : run)
          progress_.finish(index);
        advance();
      });
}

void worker::on(actor_address /*from*/, message::bucket_values reply) {
  buffers_.values.at(reply.bucket) = std::move(reply.values);
  progress_.finish(fetches_[reply.bucket]);
  advance();
}

void worker::on(actor_address /*from*/, message::pulled_rows reply) {
  buffers_.rows.at(reply.lookup) = std::move(reply.rows);
  progress_.finish(pulls_[reply.lookup]);
  advance();
}

void worker::on(actor_address /*from*/, message::collective_result result) {
  const std::size_t index = exchanges_.at(result.id.operation);
  if ((*operations_)[index].kind != operation_kind::send)
    buffers_.exchanged[result.id.operation] = std::move(result.buffer);
  progress_.finish(index);
  advance();
}

void worker::end_round() {
  std::fill(buffers_.values.begin(), buffers_.values.end(), payload{});
  std::fill(buffers_.rows.begin(), buffers_.rows.end(), table_rows{});
  if (round_ < setup_.last_step())
    last_totals_ = buffers_.totals;
  post(the_barrier,
       message::arrive{round_, round_ < setup_.last_step() ? round_kind::send : round_kind::receive,
                       std::exchange(buffers_.totals, {}), std::move(buffers_.ranked)});
  ++round_;
  state_ = state::between_rounds;
  begin_round();
}

std::optional<awaited> worker::waiting_for() const {
  const std::string where = fmt::format("step {}", round_);
  if (state_ == state::between_rounds)
    return awaited{where, "release", {the_barrier}};
  const operation* const pending =
      state_ == state::in_round && !computing_ ? progress_.pending_exchange() : nullptr;
  if (pending == nullptr)
    return std::nullopt;
  if (pending->kind == operation_kind::fetch)
    return awaited{where, "values", {stub_at{setup_.here}}};
  if (pending->kind == operation_kind::pull)
    return awaited{where, "rows", {stub_at{setup_.here}}};
  return awaited{where, "sum", {collective_at{rank_}}};
}

}  // namespace troupe::internal
