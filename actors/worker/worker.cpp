#include "actors/worker/worker.hpp"

#include <algorithm>
#include <utility>

#include "learning/kernels/rounding.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {

worker::worker(training_setup setup, std::uint32_t number, executor& compute_thread)
    : logic_of(setup.generation, setup.wait_timeout()),
      setup_(std::move(setup)),
      number_(number),
      group_(setup_.group_of(number)),
      timetable_(setup_.timetable_of(group_)),
      compute_thread_(compute_thread),
      payloads_(setup_.job->layout),
      round_(timetable_.first_step),
      allowed_until_(round_ + 1),
      place_(timetable_.first()),
      steps_done_(timetable_.first_step),
      permitted_until_(setup_.cluster().worker_groups > 1 ? 0 : no_round),
      fetches_(setup_.job->layout.buckets.size()),
      pulls_(setup_.job->layout.lookups.size()) {}

void worker::make_algorithm() {
  if (setup_.cluster().compute_precision == precision::bfloat16 && !cpu_multiplies_bfloat16())
    throw bad_input(
        "cluster.compute_precision: the CPU of node {} has no bfloat16 instructions (AVX-512 "
        "BF16); use float32",
        setup_.node_name);
  const prepared_job& job = *setup_.job;
  algorithm_ = job.algorithm.make(
      {job.spec, job.data, job.model, job.layout, setup_.rank_of(number_), job.items.get()});
}

void worker::on(actor_address from, message::load /*order*/) {
  context().offload(
      compute_thread_, [this] { make_algorithm(); },
      [this, from] { post(trainer_at{from.index}, message::loaded{}); });
}

void worker::on(actor_address /*from*/, message::run /*order*/) {
  state_ = state::between_rounds;
  begin_round();
}

void worker::on(actor_address /*from*/, message::release released) {
  allowed_until_ = released.round + 1 + round_lead;
  halt_round_ = std::min(halt_round_, released.halt_round);
  if (verdict_round_ == released.round)
    verdict_round_.reset();
  if (state_ == state::between_rounds)
    begin_round();
}

void worker::on(actor_address /*from*/, message::permit allowed) {
  permitted_until_ = allowed.until_step;
  halt_round_ = std::min(halt_round_, allowed.halt_round);
  if (state_ == state::between_rounds)
    begin_round();
}

bool worker::may_begin() const {
  return round_ < allowed_until_ && !verdict_round_ &&
         (place_->set != phase::train || place_->step < permitted_until_);
}

round_order worker::order_for(const round_place& place) const {
  const auto measures_layers = [this](const round_place& round) {
    return round.set == phase::train && setup_.job->debugs(timetable_.job_step_after(round));
  };
  round_order order{.batch = {place.set, place.batch},
                    .step = timetable_.shares.batch_of(group_, place.step),
                    .measures_layers = measures_layers(place)};
  if (const auto next = timetable_.after(place)) {
    order.next = {next->set, next->batch};
    order.next_measures_layers = measures_layers(*next);
  }
  return order;
}

void worker::begin_round() {
  const bool is_over = !place_ || round_ >= halt_round_;
  timer_.count(!is_over && place_->set == phase::train, context().now());
  if (is_over) {
    state_ = state::completed;
    post(the_barrier, message::complete{});
    return;
  }
  if (!may_begin())
    return;
  state_ = state::in_round;
  round_began_ = context().awake();
  const bool follows_round = order_.next.has_value();
  order_ = order_for(*place_);
  operations_ = &algorithm_->operations(place_->set);
  for (const operation& task : *operations_) {
    if (!task.ranks.empty() && task.subject >= exchanges_.size()) {
      exchanges_.resize(task.subject + 1);
      payloads_.exchanged.resize(exchanges_.size());
    }
  }
  progress_.begin(*operations_, follows_round);
  advance();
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
  const stub_at own_stub{setup_.here};
  if (task.kind == operation_kind::fetch) {
    fetches_[task.subject] = index;
    post(own_stub, message::fetch{task.subject, place_->step});
  } else if (task.kind == operation_kind::push) {
    push({task.subject, place_->step, std::move(payloads_.gradients[task.subject]),
          payloads_.results.weightless});
    progress_.finish(index);
  } else if (task.kind == operation_kind::pull) {
    pulls_[task.subject] = index;
    post(own_stub,
         message::pull{task.subject, round_, std::move(payloads_.keys[task.subject]), place_->step,
                       place_->set == phase::train ? pull_kind::training : pull_kind::evaluation});
  } else if (task.kind == operation_kind::push_rows) {
    post(own_stub, message::push_rows{task.subject, place_->step,
                                      std::exchange(payloads_.row_gradients[task.subject], {})});
    progress_.finish(index);
  } else {
    exchanges_[task.subject] = index;
    post(collective_at{number_}, call_for(task));
  }
}

void worker::push(message::push share) {
  const stub_at own_stub{setup_.here};
  if (setup_.job->layout.buckets[share.bucket].gradient_format == precision::float32) {
    post(own_stub, std::move(share));
    return;
  }
  // The compute thread works in order, so this leaves before the round can end.
  const auto rounded = std::make_shared<message::push>(std::move(share));
  context().offload(
      compute_thread_,
      [this, rounded] { rounded->gradient = to_bfloat16(rounded->gradient, *setup_.pool); },
      [this, own_stub, rounded] { post(own_stub, std::move(*rounded)); });
}

message::collective_call worker::call_for(const operation& task) {
  message::collective_call call{
      {group_, round_, task.subject}, {}, std::move(payloads_.exchanged[task.subject])};
  for (const std::uint32_t rank : task.ranks)
    call.group.push_back(setup_.worker_of(group_, rank));
  if (task.kind == operation_kind::collective) {
    call.signature = {.element = element_format::of<double>(),
                      .count = call.buffer.view<double>().size()};
    return call;
  }
  call.signature = {
      .kind = collective_kind::transfer, .count = call.buffer.view<float>().size(), .root = 1};
  call.group.insert(task.kind == operation_kind::send ? call.group.end() : call.group.begin(),
                    number_);
  return call;
}

void worker::start_compute() {
  run_ = progress_.start_compute();
  if (run_.empty())
    return;
  computing_ = true;
  context().offload(
      compute_thread_, [this] { compute(); },
      [this] {
        computing_ = false;
        for (const std::size_t index : run_)
          progress_.finish(index);
        advance();
      });
}

void worker::compute() {
  const auto read_clock = [this] { return context().is_timed() ? context().now() : duration{}; };
  const bool is_traced = context().is_traced();
  std::optional<bool> reads_data;
  for (const std::size_t index : run_) {
    const operation& task = (*operations_)[index];
    // A small layer takes little longer than a reading of the clock.
    if (std::exchange(reads_data, task.reads_data) != task.reads_data)
      timer_.enter(task.reads_data ? step_timer::part::data : step_timer::part::compute,
                   read_clock());
    const duration start = is_traced ? read_clock() : duration{};
    pooled_buffers buffers(setup_.job->layout, *setup_.pool, payloads_);
    algorithm_->compute(task, order_, buffers);
    if (is_traced)
      context().trace_work(task.name, start, read_clock());
  }
  timer_.enter(step_timer::part::waiting, read_clock());
}

void worker::on(actor_address /*from*/, message::bucket_values reply) {
  payloads_.values.at(reply.bucket) = std::move(reply.values);
  payloads_.slices[reply.bucket] = std::move(reply.slices);
  progress_.finish(fetches_[reply.bucket]);
  advance();
}

void worker::on(actor_address /*from*/, message::pulled_rows reply) {
  payloads_.rows.at(reply.lookup) = std::move(reply.rows);
  payloads_.needs_counts[reply.lookup] = reply.needs_counts;
  progress_.finish(pulls_[reply.lookup]);
  advance();
}

void worker::on(actor_address /*from*/, message::collective_result result) {
  const std::size_t index = exchanges_.at(result.id.operation);
  if ((*operations_)[index].kind != operation_kind::send)
    payloads_.exchanged[result.id.operation] = std::move(result.buffer);
  progress_.finish(index);
  advance();
}

void worker::end_round() {
  std::fill(payloads_.values.begin(), payloads_.values.end(), payload{});
  for (std::vector<payload>& slices : payloads_.slices)
    slices.clear();
  std::fill(payloads_.rows.begin(), payloads_.rows.end(), table_rows{});
  const round_place done = *std::exchange(place_, timetable_.after(*place_));
  const bool trained = done.set == phase::train;
  if (trained) {
    last_totals_ = payloads_.results.totals;
    steps_done_ = done.step + 1;
  }
  if (timetable_.awaits_verdicts && done.is_periodic() && !(place_ && place_->is_periodic()))
    verdict_round_ = round_;
  post(the_barrier,
       message::arrive{
           round_, trained ? round_kind::send : round_kind::receive,
           std::exchange(payloads_.results.totals, {}), std::move(payloads_.ranked),
           order_.measures_layers ? payloads_.results.layer_squares : std::vector<double>{}});
  ++round_;
  state_ = state::between_rounds;
  begin_round();
}

void worker::show(actor_report& report) {
  report.has_step = true;
  report.step = steps_done_;
  add_figure(report.figures, measure::steps, steps_done_ - timetable_.first_step);
  const step_timer::part doing = timer_.list(report.figures, context().now());
  if (state_ == state::completed)
    report.state = "completed";
  else if (computing_)
    report.state = doing == step_timer::part::data      ? "reading"
                   : doing == step_timer::part::compute ? "computing"
                                                        : "queued";
  if (computing_)
    report.since = context().awake() - round_began_;
}

std::optional<awaited> worker::waiting_for() const {
  const std::string where = place_ ? name_round(*place_) : fmt::format("step {}", steps_done_);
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
  return awaited{where,
                 pending->kind == operation_kind::collective ? "sum" : "transfer",
                 {collective_at{number_}}};
}

}  // namespace troupe::internal
