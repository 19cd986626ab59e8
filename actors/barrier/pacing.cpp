// The Barrier's part in running several worker groups: warm-up, staleness, and flushes.

#include "actors/barrier/barrier.hpp"

namespace troupe::internal {

std::vector<std::uint64_t> barrier::group_steps() const {
  std::vector<std::uint64_t> steps;
  for (std::size_t group = 0; has_groups() && group < groups_.size(); ++group)
    steps.push_back(groups_[group].steps_done);
  return steps;
}

std::uint64_t barrier::step_limit_of(const group_rounds& group) const {
  if (warming_up_)
    return settings_.start.alone_until;
  std::uint64_t limit = no_round;
  for (const group_rounds& other : groups_) {
    if (settings_.max_staleness && &other != &group && other.steps_done < other.last_step)
      limit = std::min(limit, other.steps_done + *settings_.max_staleness + 1);
  }
  return limit;
}

void barrier::permit(group_rounds& group, std::uint64_t until_step) {
  group.permitted_until = until_step;
  for (const std::uint32_t rank : group.members.live())
    post(worker_at{group.rounds.group * settings_.cluster.workers + rank},
         message::permit{until_step, group.halt_round});
}

void barrier::pace_groups() {
  // Those that wait for the warm-up have begun nothing, and would never hear a release.
  for (group_rounds& group : std::span{groups_}.subspan(1)) {
    if (winding_down_ && warming_up_ && group.halt_round == no_round) {
      group.halt_round = group.last_step = group.steps_done;
      permit(group, group.steps_done);
    }
  }
  const bool all_completed = std::ranges::all_of(groups_, &group_rounds::has_completed);
  if (flush_rounds_left_ == 0 && warming_up_ &&
      groups_.front().steps_done >= settings_.start.alone_until)
    begin_flush();
  if (flush_rounds_left_ == 0 && saving_.empty() && last_saved_ != steps_done_ &&
      (checkpoint_is_due_ || all_completed)) {
    checkpoint_is_due_ = false;
    last_checkpoint_ = context().now();
    flushing_for_ = cut_now();
    begin_flush();
  }
  for (group_rounds& group : groups_) {
    if (const std::uint64_t limit = step_limit_of(group); limit != group.permitted_until)
      permit(group, limit);
  }
}

void barrier::begin_flush() {
  flush_rounds_left_ = settings_.cluster.server_groups > 1 ? 2 : 0;
  send_flush();
}

void barrier::send_flush() {
  if (flush_rounds_left_ > 0) {
    for (std::uint32_t server = 0; server < settings_.cluster.all_servers(); ++server) {
      unflushed_servers_.insert(server);
      post(server_at{server}, message::flush{});
    }
  } else if (const auto cut = std::exchange(flushing_for_, std::nullopt)) {
    save(cut->step);
    last_saved_ = cut->step;
    post(the_tracker, *cut);
  } else {
    warming_up_ = false;
  }
}

void barrier::on(actor_address from, message::flushed /*answer*/) {
  if (unflushed_servers_.erase(from.index) == 0 || !unflushed_servers_.empty())
    return;
  --flush_rounds_left_;
  send_flush();
  advance(groups_.front());
}

}  // namespace troupe::internal
