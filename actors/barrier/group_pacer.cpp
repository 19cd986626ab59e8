#include "actors/barrier/group_pacer.hpp"

#include <algorithm>

namespace troupe::internal {

group_pacer::group_pacer(actor_self self, const barrier_settings& settings, worker_groups& groups,
                         checkpoint_planner& checkpoints)
    : self_(self),
      settings_(settings),
      groups_(groups),
      checkpoints_(checkpoints),
      warming_up_(settings.groups.front().first_step < settings.start.alone_until) {}

void group_pacer::after_step() {
  if (checkpoints_.is_due(groups_.steps_done()))
    checkpoint_is_due_ = true;
}

void group_pacer::pace(bool winding_down) {
  if (winding_down && warming_up_) {
    for (group_rounds& group : groups_.all().subspan(1))
      group.halt_unstarted();
  }
  if (!is_flushing() && warming_up_ && groups_.first().steps_done() >= settings_.start.alone_until)
    begin_flush();
  if (!is_flushing() && !checkpoints_.is_saving() &&
      !checkpoints_.has_saved(groups_.steps_done()) &&
      (checkpoint_is_due_ || groups_.have_completed())) {
    checkpoint_is_due_ = false;
    flushing_for_ = checkpoints_.begin_now();
    begin_flush();
  }
  // Each group may finish the step in hand, so one that is stuck in it is still named.
  if (!checkpoints_.is_behind())
    held_at_.clear();
  else if (held_at_.empty())
    for (const group_rounds& group : groups_.all())
      held_at_.push_back(group.steps_done() + 1);
  for (std::size_t index = 0; index < groups_.all().size(); ++index) {
    group_rounds& group = groups_.all()[index];
    group.permit(std::min(step_limit_of(group), held_at_.empty() ? no_round : held_at_[index]));
  }
}

std::uint64_t group_pacer::step_limit_of(const group_rounds& group) const {
  if (warming_up_)
    return settings_.start.alone_until;
  std::uint64_t limit = no_round;
  for (const group_rounds& other : groups_.all()) {
    if (settings_.max_staleness && &other != &group && other.has_steps_left())
      limit = std::min(limit, other.steps_done() + *settings_.max_staleness + 1);
  }
  return limit;
}

void group_pacer::begin_flush() {
  flush_rounds_left_ = settings_.cluster.server_groups > 1 ? 2 : 0;
  continue_flush();
}

void group_pacer::continue_flush() {
  if (is_flushing()) {
    for (std::uint32_t server = 0; server < settings_.cluster.all_servers(); ++server) {
      unflushed_servers_.insert(server);
      self_.post(server_at{server}, message::flush{});
    }
  } else if (const auto position = std::exchange(flushing_for_, std::nullopt)) {
    checkpoints_.save_flushed(*position);
  } else {
    warming_up_ = false;
  }
}

bool group_pacer::note_flushed(std::uint32_t server) {
  if (unflushed_servers_.erase(server) == 0 || !unflushed_servers_.empty())
    return false;
  --flush_rounds_left_;
  continue_flush();
  return true;
}

std::uint64_t group_pacer::staleness() const {
  std::vector<std::uint64_t> under_way;
  for (const group_rounds& group : groups_.all()) {
    if (!warming_up_ && group.has_steps_left())
      under_way.push_back(group.steps_done());
  }
  return under_way.empty() ? 0 : std::ranges::max(under_way) - std::ranges::min(under_way);
}

std::optional<awaited> group_pacer::waiting_for() const {
  if (unflushed_servers_.empty())
    return std::nullopt;
  return awaited{fmt::format("step {}", groups_.steps_done()),
                 "sync",
                 {server_at{*unflushed_servers_.begin()}}};
}

}  // namespace troupe::internal
