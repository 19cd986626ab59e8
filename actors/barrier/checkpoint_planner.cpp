#include "actors/barrier/checkpoint_planner.hpp"

#include <algorithm>

#include "config/units.hpp"

namespace troupe::internal {

checkpoint_planner::checkpoint_planner(actor_self self, const barrier_settings& settings,
                                       const worker_groups& groups,
                                       const evaluator& evaluation_so_far)
    : self_(self),
      settings_(settings),
      groups_(groups),
      evaluator_(evaluation_so_far),
      undecided_step_(settings.start.step + 1) {
  if (settings.start.from_checkpoint)
    last_saved_ = settings.start.step;
}

duration checkpoint_planner::allowed_loss() const {
  const duration every = settings_.checkpoint.every_time;
  return std::max<duration>(every + every / 4, std::chrono::seconds(5));
}

bool checkpoint_planner::is_behind() const {
  // Where every checkpoint is slow, waiting for each would leave little time to train.
  const duration limit = std::max(allowed_loss(), 3 * std::ranges::min(write_times_));
  return settings_.checkpoint.every_steps == 0 && !reached_at_.empty() &&
         groups_.elapsed() - saved_until_ >= limit;
}

bool checkpoint_planner::is_due(std::uint64_t step) const {
  const duration unsaved = groups_.elapsed() - last_ordered_;
  // A slow one begins early, so that it is committed before training has to wait for it.
  const duration every = settings_.checkpoint.every_time;
  const duration head_start =
      std::clamp(every + write_times_[0] * 3 / 2 - allowed_loss(), duration{}, every / 2);
  if (settings_.checkpoint.fires(step, unsaved + head_start))
    return true;
  // The next failure may come sooner than the next checkpoint. So one is taken each time that the
  // generation's age doubles, and no failure undoes much more than half of its work.
  constexpr duration shortest_interval = std::chrono::milliseconds(100);
  return settings_.start.follows_failure && saving_.empty() && step >= settings_.checkpoint.after &&
         unsaved >= std::max(shortest_interval, last_ordered_);
}

bool checkpoint_planner::order_ahead_of(std::uint64_t step) {
  const bool by_clock = settings_.checkpoint.every_steps == 0;
  for (; undecided_step_ <= step + round_lead; ++undecided_step_) {
    if (undecided_step_ >= groups_.first().last_step() || (by_clock && !saving_.empty()) ||
        !is_due(undecided_step_))
      continue;
    // If the disk is slower than the checkpoints come, training waits and memory stays bounded.
    if (!saving_.empty() && *saving_.begin() <= step)
      return false;
    save(undecided_step_);
  }
  return !is_behind();
}

void checkpoint_planner::save(std::uint64_t step) {
  if (!saving_.insert(step).second)
    return;
  last_ordered_ = groups_.elapsed();
  // Every server group holds the whole model, so the first one saves it.
  for (std::uint32_t server = 0; server < settings_.cluster.servers; ++server)
    self_.post(server_at{server}, message::save{step, groups_.are_several()});
}

void checkpoint_planner::reach(std::uint64_t step) {
  if (step == groups_.first().last_step() && !has_saved(step))
    save(step);
  if (saving_.contains(step)) {
    last_saved_ = step;
    reached_at_.emplace(step, groups_.elapsed());
    self_.post(the_tracker, position_now());
  }
}

void checkpoint_planner::cancel_after(std::uint64_t step) {
  saving_.erase(saving_.upper_bound(step), saving_.end());
}

message::checkpoint_reached checkpoint_planner::begin_now() {
  last_ordered_ = groups_.elapsed();
  return position_now();
}

void checkpoint_planner::save_flushed(const message::checkpoint_reached& position) {
  save(position.step);
  last_saved_ = position.step;
  reached_at_.emplace(position.step, position.elapsed);
  self_.post(the_tracker, position);
}

void checkpoint_planner::note_committed(std::uint64_t step) {
  saving_.erase(step);
  if (const auto reached = reached_at_.extract(step)) {
    saved_until_ = reached.mapped();
    write_times_ = {groups_.elapsed() - saved_until_, write_times_[0]};
  }
}

message::checkpoint_reached checkpoint_planner::position_now() const {
  return {.step = groups_.steps_done(),
          .elapsed = groups_.elapsed(),
          .group_steps = groups_.steps_of_each(),
          .best = evaluator_.best(),
          .plateau = evaluator_.plateau()};
}

void checkpoint_planner::check_deadline() {
  // Training may go on past a checkpoint, so its deadline cannot rely on the job falling silent.
  if (saving_.empty() || !last_saved_ || *saving_.begin() > *last_saved_)
    return;
  const duration now = self_.context().awake();
  if (!overdue_ || overdue_->first != *saving_.begin())
    overdue_ = {*saving_.begin(), now};
  if (now - overdue_->second > settings_.cluster.step_timeout)
    throw failure(
        "the checkpoint of step {} is not written after cluster.step_timeout ({}); the "
        "disk or store under --out is stuck or too slow",
        overdue_->first, format_duration(settings_.cluster.step_timeout));
}

std::optional<awaited> checkpoint_planner::waiting_for() const {
  if (saving_.empty())
    return std::nullopt;
  return awaited{fmt::format("step {}", *saving_.begin()), "checkpoint commit", {the_tracker}};
}

}  // namespace troupe::internal
