#include "actors/barrier/worker_groups.hpp"

#include <algorithm>

namespace troupe::internal {

worker_groups::worker_groups(actor_self self, const barrier_settings& settings)
    : self_(self), settings_(settings) {
  groups_.reserve(settings.groups.size());
  for (const timetable& rounds : settings.groups)
    groups_.emplace_back(self, settings, rounds);
}

void worker_groups::begin() {
  began_ = self_.context().now();
  for (group_rounds& group : groups_)
    group.begin();
}

group_rounds& worker_groups::of_worker(std::uint32_t worker) {
  return groups_[std::min<std::size_t>(worker / settings_.cluster.workers, groups_.size() - 1)];
}

std::uint64_t worker_groups::steps_done() const {
  std::uint64_t steps = settings_.start.step;
  for (const group_rounds& group : groups_)
    steps += group.steps_done() - group.rounds().first_step;
  return steps;
}

std::vector<std::uint64_t> worker_groups::steps_of_each() const {
  std::vector<std::uint64_t> steps;
  if (are_several())
    std::ranges::transform(groups_, std::back_inserter(steps), &group_rounds::steps_done);
  return steps;
}

bool worker_groups::have_steps_left() const {
  return std::ranges::any_of(groups_, &group_rounds::has_steps_left);
}

bool worker_groups::have_completed() const {
  return std::ranges::all_of(groups_, &group_rounds::has_completed);
}

std::optional<awaited> worker_groups::longest_wait() const {
  std::optional<awaited> longest;
  duration since = duration::max();
  for (const group_rounds& group : groups_) {
    if (auto wait = group.waiting_for(); wait && group.last_moved() < since) {
      longest = std::move(wait);
      since = group.last_moved();
    }
  }
  return longest;
}

}  // namespace troupe::internal
