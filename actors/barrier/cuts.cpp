// The Barrier's part in checkpoints.

#include "actors/barrier/barrier.hpp"
#include "config/units.hpp"

namespace troupe::internal {

bool barrier::wants_checkpoint(std::uint64_t step) const {
  const duration unsaved = context().now() - last_checkpoint_;
  if (settings_.checkpoint.fires(step, unsaved))
    return true;
  // The next failure may come sooner than the next checkpoint. So one is taken each time that the
  // generation's age doubles, and no failure undoes much more than half of its work.
  constexpr duration shortest_interval = std::chrono::milliseconds(100);
  return settings_.start.follows_failure && saving_.empty() && step >= settings_.checkpoint.after &&
         unsaved >= std::max(shortest_interval, last_checkpoint_ - *began_);
}

bool barrier::order_checkpoints(std::uint64_t step) {
  const bool by_clock = settings_.checkpoint.every_steps == 0;
  for (; undecided_step_ <= step + round_lead; ++undecided_step_) {
    if (undecided_step_ >= groups_.front().last_step || (by_clock && !saving_.empty()) ||
        !wants_checkpoint(undecided_step_))
      continue;
    // If the disk is slower than the checkpoints come, training waits and memory stays bounded.
    if (!saving_.empty() && *saving_.begin() <= step)
      return false;
    save(undecided_step_);
  }
  return true;
}

void barrier::save(std::uint64_t step) {
  if (!saving_.insert(step).second)
    return;
  last_checkpoint_ = context().now();
  // Every server group holds the whole model, so the first one saves it.
  for (std::uint32_t server = 0; server < settings_.cluster.servers; ++server)
    post(server_at{server}, message::save{step, has_groups()});
}

void barrier::settle(std::uint64_t step) {
  if (step == groups_.front().last_step && last_saved_ != step)
    save(step);
  if (saving_.contains(step)) {
    last_saved_ = step;
    post(the_tracker, cut_now());
  }
}

message::cut_reached barrier::cut_now() const {
  return {steps_done_, context().now() - *began_, group_steps(), best_};
}

void barrier::check_saving_deadline() {
  // Training may go on past a checkpoint, so its deadline cannot rely on the job falling silent.
  if (saving_.empty() || !last_saved_ || *saving_.begin() > *last_saved_)
    return;
  if (!overdue_ || overdue_->first != *saving_.begin())
    overdue_ = {*saving_.begin(), context().awake()};
  if (context().awake() - overdue_->second > settings_.cluster.step_timeout)
    throw failure(
        "the checkpoint of step {} is not written after cluster.step_timeout ({}); the "
        "disk under --out is stuck or too slow",
        overdue_->first, format_duration(settings_.cluster.step_timeout));
}

}  // namespace troupe::internal
