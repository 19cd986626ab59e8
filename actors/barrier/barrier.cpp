#include "actors/barrier/barrier.hpp"

#include <memory>
#include <utility>

namespace troupe::internal {

barrier::barrier(std::uint64_t generation, barrier_settings settings)
    : logic_of(generation, settings.cluster.step_timeout),
      settings_(std::move(settings)),
      groups_(actor_self(*this), settings_),
      evaluator_(settings_),
      progress_(actor_self(*this), settings_, groups_),
      checkpoints_(actor_self(*this), settings_, groups_, evaluator_),
      pacer_(actor_self(*this), settings_, groups_, checkpoints_),
      balance_(actor_self(*this), settings_.balance) {}

void barrier::begin() {
  // A Worker's first message may overtake the Trainer's `run`.
  if (groups_.have_begun())
    return;
  groups_.begin();
  const auto& first = groups_.first().next();
  if (groups_.are_several())
    pacer_.pace(winding_down_);
  else if (!first || !first->is_periodic())
    checkpoints_.reach(groups_.steps_done());
}

void barrier::on(actor_address /*from*/, message::run /*order*/) {
  begin();
}

void barrier::on(actor_address from, message::arrive arrival) {
  begin();
  group_rounds& group = groups_.of_worker(from.index);
  group.arrive(from.index, arrival);
  advance(group);
}

void barrier::on(actor_address from, message::complete /*completion*/) {
  begin();
  group_rounds& group = groups_.of_worker(from.index);
  group.complete(from.index);
  advance(group);
}

void barrier::on(actor_address from, message::gradient_squares answer) {
  group_rounds& group = groups_.at(answer.group);
  group.add_squares(from.index, std::move(answer));
}

void barrier::on(actor_address from, message::poured answer) {
  group_rounds& group = groups_.at(answer.group);
  group.note_poured(from.index, answer.step);
  advance(group);
}

void barrier::on(actor_address from, message::flushed /*answer*/) {
  if (pacer_.note_flushed(from.index))
    advance(groups_.at(0));
}

void barrier::on(actor_address /*from*/, message::wind_down /*order*/) {
  winding_down_ = true;
  if (groups_.have_begun() && groups_.are_several())
    pacer_.pace(winding_down_);
}

void barrier::on(actor_address /*from*/, message::committed commit) {
  checkpoints_.note_committed(commit.step);
  advance(groups_.at(0));
}

void barrier::on(actor_address from, message::load_sample sample) {
  balance_.add(stub_at{from.index}, sample);
}

void barrier::advance(group_rounds& group) {
  while (group.next_is_full()) {
    if (winding_down_)
      group.halt_soon();
    if (group.trains_next() && !groups_.are_several() &&
        !checkpoints_.order_ahead_of(group.next()->step))
      break;
    group.open_next();
  }
  while (auto round = being_ranked_ == &group ? std::nullopt : group.take_answered()) {
    if (round->place.set != phase::train && settings_.ranking_thread != nullptr)
      rank_groups(group, std::move(*round));
    else
      end_round(group, *round);
  }
  if (groups_.are_several())
    pacer_.pace(winding_down_);
  end_run_if_over();
}

void barrier::rank_groups(group_rounds& group, open_round taken) {
  const auto round = std::make_shared<const open_round>(std::move(taken));
  const auto next = group.rounds().after(round->place);
  const bool is_last_of_set = !next || next->set != round->place.set || next->batch == 0;
  being_ranked_ = &group;
  context().offload(
      *settings_.ranking_thread,
      [this, round, is_last_of_set] {
        evaluator_.add_to_groups(round->place.set, round->arrivals, is_last_of_set);
      },
      [this, round, &group] {
        being_ranked_ = nullptr;
        end_round(group, *round);
        advance(group);
      });
}

void barrier::end_round(group_rounds& group, const open_round& round) {
  const auto next = group.rounds().after(round.place);
  const bool evaluation_follows = next && next->is_periodic();
  if (round.place.set == phase::train) {
    progress_.add_step(round);
    if (groups_.are_several())
      pacer_.after_step();
  } else {
    evaluator_.add(round.place.set, round.arrivals);
    if (round.place.is_periodic() && !evaluation_follows)
      end_evaluation(group, round);
  }
  if (!groups_.are_several() && !round.place.is_final && !evaluation_follows)
    checkpoints_.reach(group.steps_done());
  group.release(round);
}

void barrier::end_evaluation(group_rounds& group, const open_round& round) {
  const std::uint64_t step = round.place.step;
  const evaluator::verdict verdict = evaluator_.conclude(group.rounds(), step);
  // The Workers wait for this round's release, so the Servers still stand at this step.
  if (verdict.is_best)
    checkpoints_.save(step);
  if (verdict.stops)
    progress_.report_rest();
  const std::uint64_t cuts = evaluator_.plateau().cuts;
  group.set_rate_cuts(cuts);
  post(the_tracker, message::measured{.step = groups_.steps_done(),
                                      .results = verdict.results,
                                      .rate_cuts = verdict.cuts_rate ? cuts : 0});
  if (!verdict.stops)
    return;
  group.halt_after(round);
  checkpoints_.cancel_after(step);
}

void barrier::end_run_if_over() {
  if (!groups_.have_completed() || being_ranked_ != nullptr || checkpoints_.is_saving() ||
      pacer_.is_flushing() || std::exchange(ended_, true))
    return;
  const bool finished =
      !groups_.first().is_cut_short() && (!groups_.are_several() || settings_.start.only_measures);
  post(the_tracker, message::run_ended{finished, evaluator_.results()});
}

void barrier::tick() {
  checkpoints_.check_deadline();
  if (!groups_.have_begun() || !groups_.are_several())
    return;
  for (group_rounds& group : groups_.all())
    group.tick();
}

void barrier::show(actor_report& report) {
  report.has_step = true;
  report.step = groups_.steps_done();
  progress_.add_figures(report.figures);
  add_figure(report.figures, measure::staleness_steps, pacer_.staleness());
  for (const group_rounds& group : groups_.all())
    group.add_figures(report.figures);
}

std::optional<awaited> barrier::waiting_for() const {
  if (!groups_.have_begun() || ended_)
    return std::nullopt;
  if (auto wait = groups_.longest_wait())
    return wait;
  if (auto wait = pacer_.waiting_for())
    return wait;
  return checkpoints_.waiting_for();
}

}  // namespace troupe::internal
