#include "actors/barrier/barrier.hpp"

#include "actors/node/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {

barrier::barrier(std::uint64_t generation, barrier_settings settings)
    : logic_of(generation, settings.step_timeout),
      settings_(std::move(settings)),
      quorum_(settings_.workers, settings_.start.step),
      undecided_step_(settings_.start.step + 1) {}

void barrier::begin() {
  // A Worker's first message may overtake the Trainer's `run`.
  if (began_)
    return;
  began_ = last_checkpoint_ = shell().now();
  if (settings_.start.step == settings_.steps && !settings_.start.from_checkpoint) {
    save(settings_.steps);
    post(the_tracker, message::cut_reached{settings_.steps});
  }
}

void barrier::on(actor_address /*from*/, message::run /*order*/) {
  begin();
}

void barrier::on(actor_address from, message::arrive arrival) {
  begin();
  quorum_.arrive(from.index, arrival);
  advance();
}

void barrier::on(actor_address from, message::complete /*completion*/) {
  begin();
  quorum_.complete(from.index);
  advance();
}

void barrier::on(actor_address from, message::poured answer) {
  for (pouring_round& pending : pouring_) {
    if (pending.round.number == answer.step)
      pending.awaited_servers.erase(from.index);
  }
  advance();
}

void barrier::on(actor_address /*from*/, message::wind_down /*order*/) {
  winding_down_ = true;
}

void barrier::on(actor_address /*from*/, message::committed commit) {
  saving_.erase(commit.step);
  advance();
}

void barrier::on(actor_address from, message::load_sample sample) {
  if (!settings_.balance || settings_.balance->has_verdict()) {
    post(stub_at{from.index}, message::sampled_enough{});
    return;
  }
  balance_check& check = *settings_.balance;
  if (const auto line = check.add(sample.step, sample.load); line && check.settings().log)
    write_log(log_level::info, *line);
  const auto verdict = check.bad_verdict();
  if (verdict && check.settings().on_bad_verdict == balance_spec::action::stop)
    throw error(error_kind::failure, *verdict);
  if (verdict)
    write_log(log_level::warning, *verdict);
}

void barrier::advance() {
  while (quorum_.next_is_full()) {
    const std::uint64_t round = quorum_.next_round();
    if (winding_down_ && halt_round_ == no_round)
      halt_round_ = round + round_lead;
    if (!order_checkpoints(round))
      break;
    pour(*quorum_.take());
  }
  while (!pouring_.empty() && pouring_.front().awaited_servers.empty()) {
    release(pouring_.front().round);
    pouring_.pop_front();
  }
  if (quorum_.live().empty() && !quorum_.next_is_full() && pouring_.empty() && saving_.empty() &&
      !std::exchange(ended_, true))
    post(the_tracker, message::run_ended{halt_round_ >= settings_.rounds, results()});
}

evaluations barrier::results() const {
  evaluations both{{totals_.validation}, {totals_.test}};
  both.validation.auc = validation_ranking_.value().value_or(both.validation.auc);
  both.test.auc = test_ranking_.value().value_or(both.test.auc);
  return both;
}

bool barrier::order_checkpoints(std::uint64_t round) {
  for (; undecided_step_ <= round + round_lead; ++undecided_step_) {
    if (!checkpoint_due(undecided_step_))
      continue;
    // If the disk is slower than the checkpoints come, training waits and memory stays bounded.
    if (!saving_.empty() && *saving_.begin() <= round)
      return false;
    save(undecided_step_);
  }
  return true;
}

bool barrier::checkpoint_due(std::uint64_t step) const {
  const bool by_clock = settings_.checkpoint.every_steps == 0;
  return step < last_step() && (!by_clock || saving_.empty()) &&
         settings_.checkpoint.fires(step, shell().now() - last_checkpoint_);
}

void barrier::save(std::uint64_t step) {
  saving_.insert(step);
  last_checkpoint_ = shell().now();
  for (std::uint32_t server = 0; server < settings_.servers; ++server)
    post(server_at{server}, message::save{step});
}

void barrier::pour(const full_round& round) {
  pouring_round& pending = pouring_.emplace_back(pouring_round{round});
  for (std::uint32_t server = 0; round.kind == round_kind::send && server < settings_.servers;
       ++server) {
    pending.awaited_servers.insert(server);
    post(server_at{server}, message::pour{round.number, round.arrivals});
  }
}

void barrier::release(const full_round& round) {
  for (const std::uint32_t worker : quorum_.live())
    post(worker_at{worker}, message::release{round.number, halt_round_});
  if (round.kind == round_kind::send)
    step_done(round.number + 1, round.totals);
  else
    (is_validation(round.number) ? totals_.validation : totals_.test) += round.totals;
  for (const payload& rows : round.ranked)
    (is_validation(round.number) ? validation_ranking_ : test_ranking_)
        .add(rows.view<ranked_row>());
}

void barrier::step_done(std::uint64_t step, const loss_totals& totals) {
  const duration now = shell().now();
  steps_done_ = step;
  unreported_ += totals;
  if (step == last_step() ||
      settings_.report.fires(step, last_report_ ? now - *last_report_ : duration::max())) {
    post(the_tracker, message::progress{step, now - *began_, now - last_report_.value_or(*began_),
                                        std::exchange(unreported_, {})});
    last_report_ = now;
  }
  if (step == last_step())
    save(step);
  if (saving_.contains(step))
    post(the_tracker, message::cut_reached{step, now - *began_});
}

void barrier::tick() {
  // Training may go on past a checkpoint, so its deadline cannot rely on the job falling silent.
  if (saving_.empty() || *saving_.begin() > quorum_.next_round() - pouring_.size())
    return;
  if (!overdue_ || overdue_->first != *saving_.begin())
    overdue_ = {*saving_.begin(), shell().awake()};
  if (shell().awake() - overdue_->second > settings_.step_timeout)
    throw failure(
        "the checkpoint of step {} is not written after cluster.step_timeout ({}); the "
        "disk under --out is stuck or too slow",
        overdue_->first, format_duration(settings_.step_timeout));
}

std::string barrier::name_round(std::uint64_t round) const {
  if (round < settings_.steps)
    return fmt::format("step {}", round);
  if (is_validation(round))
    return fmt::format("validation batch {}", round - settings_.steps);
  return fmt::format("test batch {}", round - settings_.steps - settings_.validation_batches);
}

std::optional<awaited> barrier::waiting_for() const {
  if (!began_ || ended_)
    return std::nullopt;
  awaited wait;
  if (!pouring_.empty()) {
    wait = {name_round(pouring_.front().round.number), "update"};
    for (const std::uint32_t server : pouring_.front().awaited_servers)
      wait.whom.push_back(server_at{server});
  } else if (const auto missing = quorum_.missing(); !missing.empty()) {
    wait = {name_round(quorum_.next_round()),
            quorum_.next_round() < settings_.steps ? "gradient" : "result"};
    for (const std::uint32_t worker : missing)
      wait.whom.push_back(worker_at{worker});
  } else if (!saving_.empty()) {
    wait = {name_round(*saving_.begin()), "checkpoint commit", {the_tracker}};
  }
  return wait.whom.empty() ? std::nullopt : std::optional{wait};
}

}  // namespace troupe::internal
