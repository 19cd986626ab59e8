#include "actors/barrier/barrier.hpp"

#include "actors/runtime/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {

evaluation barrier::set_tally::result() const {
  evaluation given{totals};
  given.auc = ranking.value().value_or(given.auc);
  return given;
}

barrier::barrier(std::uint64_t generation, barrier_settings settings)
    : logic_of(generation, settings.cluster.step_timeout),
      settings_(std::move(settings)),
      steps_done_(settings_.start.step),
      best_(settings_.start.best),
      undecided_step_(settings_.start.step + 1),
      warming_up_(settings_.groups.front().first_step < settings_.start.alone_until) {
  for (const timetable& rounds : settings_.groups)
    groups_.emplace_back(rounds, settings_.cluster.workers);
  if (settings_.start.from_checkpoint)
    last_saved_ = settings_.start.step;
}

void barrier::begin() {
  // A Worker's first message may overtake the Trainer's `run`.
  if (began_)
    return;
  began_ = last_checkpoint_ = context().now();
  for (group_rounds& group : groups_)
    group.last_moved = context().awake();
  const auto& first = groups_.front().next;
  if (has_groups())
    pace_groups();
  else if (!first || !first->is_periodic())
    settle(steps_done_);
}

group_rounds& barrier::group_of(actor_address worker) {
  // Its quorum refuses a Worker that is beyond the last group.
  return groups_[std::min<std::size_t>(worker.index / settings_.cluster.workers,
                                       groups_.size() - 1)];
}

void barrier::on(actor_address /*from*/, message::run /*order*/) {
  begin();
}

void barrier::on(actor_address from, message::arrive arrival) {
  begin();
  group_rounds& group = group_of(from);
  group.members.arrive(from.index - group.rounds.group * settings_.cluster.workers, arrival);
  const duration now = context().now();
  const auto previous = group.last_arrivals.try_emplace(arrival.round, now).first;
  if (arrival.round == group.members.next_round() && group.members.next_is_full())
    late_[from.index] += now - previous->second;
  previous->second = now;
  group.last_arrivals.erase(group.last_arrivals.begin(),
                            group.last_arrivals.lower_bound(group.members.next_round()));
  advance(group);
}

void barrier::on(actor_address from, message::complete /*completion*/) {
  begin();
  group_rounds& group = group_of(from);
  group.members.complete(from.index - group.rounds.group * settings_.cluster.workers);
  advance(group);
}

template <class Order>
void barrier::order_servers(std::uint32_t group, open_round& round, Order order) {
  const cluster_spec& cluster = settings_.cluster;
  const std::uint32_t first = cluster.server_group_of(group) * cluster.servers;
  for (std::uint32_t server = first; server < first + cluster.servers; ++server) {
    round.awaited_servers.insert(server);
    post(server_at{server}, order);
  }
}

void barrier::on(actor_address from, message::gradient_squares answer) {
  const std::uint32_t group = answer.group;
  for (open_round& round : groups_.at(group).open) {
    if (round.place.set != phase::train || round.place.step != answer.step)
      continue;
    round.awaited_servers.erase(from.index);
    round.weights.emplace(from.index, std::move(answer));
    if (round.awaited_servers.empty())
      order_servers(
          group, round,
          message::pour{round.place.step, round.arrivals.arrivals, group, round.gradient_norm()});
    return;
  }
}

void barrier::on(actor_address from, message::poured answer) {
  group_rounds& group = groups_.at(answer.group);
  for (open_round& round : group.open) {
    if (round.place.step == answer.step)
      round.awaited_servers.erase(from.index);
  }
  advance(group);
}

void barrier::on(actor_address /*from*/, message::wind_down /*order*/) {
  winding_down_ = true;
  if (began_ && has_groups())
    pace_groups();
}

void barrier::on(actor_address /*from*/, message::committed commit) {
  saving_.erase(commit.step);
  advance(groups_.front());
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

void barrier::advance(group_rounds& group) {
  while (group.members.next_is_full()) {
    if (winding_down_ && group.halt_round == no_round)
      group.halt_soon();
    const bool trains = group.next && group.next->set == phase::train;
    if (trains && !has_groups() && !order_checkpoints(group.next->step))
      break;
    open_round& round = group.take();
    const std::uint32_t number = group.rounds.group;
    if (trains && settings_.needs_gradient_norm(group.rounds.job_step_after(round.place)))
      order_servers(number, round, message::measure_gradient{round.place.step, number});
    else if (trains)
      order_servers(number, round,
                    message::pour{round.place.step, round.arrivals.arrivals, number});
  }
  for (; !group.open.empty() && group.open.front().awaited_servers.empty(); group.open.pop_front())
    release(group, group.open.front());
  if (has_groups())
    pace_groups();
  end_if_over();
}

void barrier::release(group_rounds& group, const open_round& round) {
  const auto next = group.rounds.after(round.place);
  const bool measures_on = next && next->is_periodic();
  if (round.place.set == phase::train) {
    step_done(group, round);
  } else {
    set_tally& tally = round.place.set == phase::validation ? validation_ : test_;
    tally.totals += round.arrivals.totals;
    for (const payload& rows : round.arrivals.ranked)
      tally.ranking.add(rows.view<ranked_row>());
    if (round.place.is_periodic() && !measures_on)
      conclude_measuring(group, round);
  }
  if (!has_groups() && !round.place.is_final && !measures_on)
    settle(group.steps_done);
  group.last_moved = context().awake();
  for (const std::uint32_t rank : group.members.live())
    post(worker_at{group.rounds.group * settings_.cluster.workers + rank},
         message::release{round.arrivals.number, group.halt_round});
}

void barrier::step_done(group_rounds& group, const open_round& round) {
  group.steps_done = round.place.step + 1;
  ++steps_done_;
  unreported_ += round.arrivals.totals;
  for (const payload& rows : round.arrivals.ranked)
    unreported_auc_.add(rows.view<ranked_row>());
  samples_ += static_cast<std::uint64_t>(round.arrivals.totals.rows);
  const duration now = context().now();
  if (report_is_due() || std::ranges::all_of(groups_, [](const auto& each) {
        return each.steps_done >= each.last_step;
      }))
    report_progress();
  if (auto squares = round.parameter_squares();
      !squares.empty() || !round.arrivals.layer_squares.empty())
    post(the_tracker,
         message::measured{steps_done_, {}, round.arrivals.layer_squares, std::move(squares)});
  if (has_groups() && wants_checkpoint(steps_done_))
    checkpoint_is_due_ = true;
}

bool barrier::report_is_due() const {
  const period& when = settings_.report;
  const std::uint64_t all_steps = settings_.groups.front().shares.batches;
  // The last report gives the final training figures, so it must not be of a few rows.
  if (when.every_steps == 0 && last_report_ &&
      all_steps - steps_done_ < (steps_done_ - reported_step_) / 2)
    return false;
  // By the clock alone, a job that is short or stops early would have no curves.
  const std::uint64_t longest_gap = std::min(steps_done_ / 10, all_steps / 50);
  const bool is_late = !last_report_ || steps_done_ - reported_step_ >= longest_gap;
  return when.fires(steps_done_, is_late ? duration::max() : context().now() - *last_report_);
}

void barrier::report_progress() {
  const duration now = context().now();
  post(the_tracker,
       message::progress{steps_done_, now - *began_, now - last_report_.value_or(*began_),
                         std::exchange(unreported_, {}), group_steps(), unreported_auc_.take()});
  reported_step_ = steps_done_;
  last_report_ = now;
}

void barrier::conclude_measuring(group_rounds& group, const open_round& round) {
  const evaluations results{std::exchange(validation_, {}).result(),
                            std::exchange(test_, {}).result()};
  const std::uint64_t step = round.place.step;
  bool halts = false;
  // The Workers wait for this release, so the Servers still stand at this step.
  if (settings_.score && results.validation.totals.rows > 0) {
    const double score = settings_.score(results.validation);
    const bool is_best = group.rounds.is_scheduled(group.rounds.validation, step)
                             ? best_.note(step, score)
                             : best_.note_last(score);
    if (is_best)
      save(step);
    halts = best_.misses >= settings_.patience || (!is_best && step == group.rounds.end_step);
  }
  if (halts && unreported_.rows > 0)
    report_progress();
  post(the_tracker, message::measured{steps_done_, results});
  if (!halts)
    return;
  group.halt_round = round.arrivals.number + 1;
  group.last_step = step;
  group.is_cut_short = true;
  // Nothing will reach the steps for which checkpoints were ordered ahead.
  saving_.erase(saving_.upper_bound(step), saving_.end());
}

void barrier::end_if_over() {
  if (!std::ranges::all_of(groups_, &group_rounds::has_completed) || !saving_.empty() ||
      flush_rounds_left_ > 0 || std::exchange(ended_, true))
    return;
  const bool finished =
      !groups_.front().is_cut_short && (!has_groups() || settings_.start.only_measures);
  post(the_tracker, message::run_ended{finished, {validation_.result(), test_.result()}});
}

void barrier::tick() {
  check_saving_deadline();
  if (!began_ || !has_groups())
    return;
  // The other groups' messages would hide one group's silence from the usual deadline.
  for (group_rounds& group : groups_) {
    const auto wait = awaited_by(group);
    const duration limit = settings_.cluster.step_timeout;
    if (!wait)
      group.last_moved = context().awake();
    else if (context().awake() - group.last_moved > limit)
      throw failure(
          "{}: no {} from {} {} of group {} for {}, though the link is alive; it is stuck, "
          "or slower than cluster.step_timeout allows",
          wait->where, wait->what, role_names.at(static_cast<std::size_t>(wait->whom[0].kind)),
          wait->whom[0].index, group.rounds.group, format_duration(limit));
    // A group that is held back hears that it is not forgotten.
    if (!wait && group.permitted_until && !group.has_completed())
      permit(group, *group.permitted_until);
  }
}

std::optional<awaited> barrier::awaited_by(const group_rounds& group) const {
  awaited wait;
  if (!group.open.empty()) {
    wait = {name_round(group.open.front().place), "update"};
    for (const std::uint32_t server : group.open.front().awaited_servers)
      wait.whom.push_back(server_at{server});
    return wait;
  }
  const bool trains = group.next && group.next->set == phase::train;
  if (trains && group.next->step >= group.permitted_until.value_or(no_round))
    return std::nullopt;
  wait = {group.next ? name_round(*group.next) : "the end", trains ? "gradient" : "result"};
  for (const std::uint32_t rank : group.members.missing())
    wait.whom.push_back(worker_at{group.rounds.group * settings_.cluster.workers + rank});
  return wait.whom.empty() ? std::nullopt : std::optional{wait};
}

void barrier::show(actor_report& report) {
  report.has_step = true;
  report.step = steps_done_;
  add_figure(report.figures, measure::steps, steps_done_ - settings_.start.step);
  add_figure(report.figures, measure::samples, samples_);
  std::vector<std::uint64_t> under_way;
  for (const group_rounds& group : groups_) {
    if (!warming_up_ && group.steps_done < group.last_step)
      under_way.push_back(group.steps_done);
  }
  add_figure(report.figures, measure::staleness_steps,
             under_way.empty() ? 0 : std::ranges::max(under_way) - std::ranges::min(under_way));
  for (const auto& [number, time] : late_)
    add_figure(report.figures, measure::late_seconds, time, std::to_string(number));
}

std::optional<awaited> barrier::waiting_for() const {
  if (!began_ || ended_)
    return std::nullopt;
  std::optional<awaited> longest;
  duration since = duration::max();
  for (const group_rounds& group : groups_) {
    if (auto wait = awaited_by(group); wait && group.last_moved < since) {
      longest = std::move(wait);
      since = group.last_moved;
    }
  }
  if (!longest && !unflushed_servers_.empty())
    return awaited{
        fmt::format("step {}", steps_done_), "sync", {server_at{*unflushed_servers_.begin()}}};
  if (!longest && !saving_.empty())
    return awaited{fmt::format("step {}", *saving_.begin()), "checkpoint commit", {the_tracker}};
  return longest;
}

}  // namespace troupe::internal
