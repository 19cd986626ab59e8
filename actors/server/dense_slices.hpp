#pragma once

#include <functional>
#include <map>
#include <vector>

#include "actors/server/slice_state.hpp"
#include "actors/server/update_gate.hpp"

namespace troupe::internal {

/// A Server's slices of the dense parameters. It collects the shares of their gradients, runs each
/// `slice_update` on the compute thread, and sends the Stubs the values that they wait for.
class dense_slices {
 public:
  /// Called in the actor when a slice has reached its next version. It must go on to `answer_gets`
  /// and `start_update`.
  using update_handler = std::function<void(std::uint32_t index)>;

  dense_slices(actor_self self, const server_setup& setup, const update_gate& gate,
               update_handler after_update)
      : self_(self), setup_(setup), gate_(gate), after_update_(std::move(after_update)) {}

  void add(std::uint32_t index, slice_version content);

  /// Answers now, or once the slice has reached the version.
  void get(std::uint32_t stub, const message::get& request);

  /// Keeps the share, and starts the update if the step is now whole. The Stub will be sent the
  /// values that the step makes.
  void add_share(std::uint32_t stub, message::update share);

  /// Likewise, for each of its slices of the bucket.
  void add_factors(const message::factors& shares);

  /// As in `slice_state`.
  void keep_measured(std::uint32_t index, std::uint32_t group, payload gradient) {
    find(index).keep_measured(group, std::move(gradient));
  }

  /// Starts the slice's next update, if none is running, a step is whole and the gate allows it.
  void start_update(std::uint32_t index);

  /// Answers the requests whose version the slice has reached.
  void answer_gets(std::uint32_t index);

  /// Not while the slice is being updated.
  void replace_values(std::uint32_t index, payload values);

  /// By their index in the plan.
  const std::map<std::uint32_t, slice_state>& all() const { return slices_; }

  /// Null if there is no such slice, or it is being updated.
  const slice_version* at_rest(std::uint32_t index) const;

  /// How many of the group's steps every slice has had. `no_round` if there is no slice.
  std::uint64_t steps_applied(std::uint32_t group) const;

  /// The ranks whose shares are missing from the first slice that waits for any of this step.
  std::vector<std::uint32_t> missing_ranks(group_step at) const;

 private:
  slice_state& find(std::uint32_t index);

  /// Runs on the compute thread.
  void apply(slice_update& update, std::uint32_t index, group_step at,
             const step_factors& factors) const;

  actor_self self_;
  const server_setup& setup_;
  const update_gate& gate_;
  update_handler after_update_;
  std::map<std::uint32_t, slice_state> slices_;
};

}  // namespace troupe::internal
