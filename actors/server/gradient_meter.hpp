#pragma once

#include <optional>
#include <vector>

#include "actors/server/dense_slices.hpp"
#include "actors/server/sparse_lookups.hpp"

namespace troupe::internal {

/// Measures a Server's part of a step's gradient before the step is applied, for clipping by norm
/// and for debug reports. The Barrier adds the Servers' sums of squares, and takes the root.
class gradient_meter {
 public:
  gradient_meter(actor_self self, const server_setup& setup, dense_slices& slices,
                 sparse_lookups& lookups)
      : self_(self), setup_(setup), slices_(slices), lookups_(lookups) {}

  /// Measures the step now, or once it is whole.
  void request(group_step at);

  /// Measures each requested step for which every slice and table has all shares.
  void measure_whole_steps();

  std::optional<group_step> first_unmeasured() const;

 private:
  bool is_whole(group_step at) const;
  void measure(group_step at);

  actor_self self_;
  const server_setup& setup_;
  dense_slices& slices_;
  sparse_lookups& lookups_;
  std::vector<group_step> unmeasured_;
};

}  // namespace troupe::internal
