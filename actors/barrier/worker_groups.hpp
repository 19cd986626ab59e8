#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/barrier/group_rounds.hpp"

namespace troupe::internal {

/// The rounds of all worker groups, and how far the job has come over all of them.
class worker_groups {
 public:
  worker_groups(actor_self self, const barrier_settings& settings);

  /// Starts the clocks.
  void begin();
  bool have_begun() const { return began_.has_value(); }

  /// Since `begin`.
  duration elapsed() const { return self_.context().now() - began_.value(); }

  bool are_several() const { return groups_.size() > 1; }
  std::span<group_rounds> all() { return groups_; }
  group_rounds& at(std::uint32_t group) { return groups_.at(group); }
  const group_rounds& first() const { return groups_.front(); }

  /// For a Worker beyond the last group it is the last, whose quorum will refuse it.
  group_rounds& of_worker(std::uint32_t worker);

  /// The job's count of steps, including those of earlier generations.
  std::uint64_t steps_done() const;

  /// Each group's own count. Empty unless there are several.
  std::vector<std::uint64_t> steps_of_each() const;

  bool have_steps_left() const;
  bool have_completed() const;

  /// The wait of the group that has stood still for longest.
  std::optional<awaited> longest_wait() const;

 private:
  actor_self self_;
  const barrier_settings& settings_;
  std::vector<group_rounds> groups_;
  std::optional<duration> began_;
};

}  // namespace troupe::internal
