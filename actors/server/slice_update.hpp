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

/// Adds up the shares of a slice's gradient along the fixed tree over ranks, and returns the sum as
/// float32. They are in rank order, and there is at least one.
payload sum_shares(const std::vector<message::update>& shares, buffer_pool& pool);

/// One step's update of one slice, with all that it needs to run on the compute thread.
struct slice_update {
  slice_version content;
  /// In rank order. None if nothing was accumulated.
  std::vector<message::update> shares;

  /// Sums the shares and runs the optimizer, which moves `content` on to the next version. If
  /// something is not finite, `content` is left unusable and the parameter at fault is returned.
  std::optional<std::size_t> apply(const prepared_job& job, const slice& part,
                                   const step_factors& factors, buffer_pool& pool);
};

}  // namespace troupe::internal
