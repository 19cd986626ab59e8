#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <utility>

#include "actors/runtime/executor.hpp"
#include "messages/training_setup.hpp"

namespace troupe::internal {

/// One step of one worker group, as that group counts them.
struct group_step {
  std::uint32_t group = 0;
  std::uint64_t step = 0;

  auto operator<=>(const group_step&) const = default;
};

using steps_by_group = std::map<std::uint32_t, std::uint64_t>;

/// What the parts of one Server are made from. It never changes, so any thread may read it.
struct server_setup : training_setup {
  server_setup(training_setup common, std::uint32_t own_number, executor& own_thread)
      : training_setup(std::move(common)), number(own_number), compute_thread(own_thread) {
    for (std::uint32_t group = 0; group < cluster().worker_groups; ++group) {
      if (cluster().server_group_of(group) == number / cluster().servers)
        first_steps[group] = first_step(group);
    }
  }

  /// The batch that the step trains on, which is the step that users see.
  std::uint64_t batch_of(group_step at) const { return shares().batch_of(at.group, at.step); }

  /// Counts through all server groups.
  std::uint32_t number;
  executor& compute_thread;
  /// The worker groups that it serves, and the step at which each starts this generation.
  steps_by_group first_steps;
};

}  // namespace troupe::internal
