#pragma once

#include <optional>
#include <vector>

#include "learning/job/prepared_job.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/parameters.hpp"

namespace troupe::internal {

/// A slice at one version. Copying it copies references, which pins that version.
struct slice_version {
  std::uint64_t version = 0;
  /// How many times the optimizer has been applied to it.
  std::uint64_t updates = 0;
  payload values;
  /// One for each of the optimizer's state names.
  std::vector<payload> state;
};

/// One step's update of one slice, with all that it needs to run on the compute thread.
struct slice_update {
  slice_version content;
  /// In rank order. None if nothing was accumulated.
  std::vector<message::update> shares;
  /// Their gradient, if it was made beforehand to be measured.
  payload measured;

  /// Runs the optimizer on the gradient, which moves `content` on to the next version. If
  /// something is not finite, `content` is left unusable and the parameter at fault is returned.
  std::optional<std::size_t> apply(const prepared_job& job, std::uint32_t index,
                                   const step_factors& factors, buffer_pool& pool);
};

/// Whether all of a slice's parameters are frozen, so that no update needs its gradient.
bool is_frozen_slice(const prepared_job& job, std::uint32_t index);

}  // namespace troupe::internal
