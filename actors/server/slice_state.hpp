#pragma once

#include <map>
#include <optional>
#include <vector>

#include "learning/job/prepared_job.hpp"
#include "messages/actor_address.hpp"
#include "messages/buffer_pool.hpp"
#include "messages/parameters.hpp"

namespace troupe::internal {

/// For each worker group that a Server serves, the step that it takes next.
using group_steps = std::map<std::uint32_t, std::uint64_t>;

/// A slice at one version. Copying it copies references, which pins that version.
struct slice_version {
  std::uint64_t version = 0;
  std::uint64_t updates = 0;
  payload values;
  std::vector<payload> state;
};

/// The sum, as float32, of shares that are in rank order. There is at least one.
payload sum_of(const std::vector<message::update>& shares, buffer_pool& pool);

/// One step's update of one slice, with all that it needs to run away from the Server.
struct slice_update {
  slice_version content;
  /// In rank order. None if nothing was accumulated.
  std::vector<message::update> shares;

  /// Moves `content` on to the next version. If something is not finite, it is left unusable and
  /// the parameter at fault is returned.
  std::optional<std::size_t> apply(const prepared_job& job, const slice& part,
                                   const step_factors& factors, buffer_pool& pool);
};

/// A slice on its Server: its version, and for each worker group the shares of coming steps and who
/// is waiting. Groups' steps apply one at a time, as they become whole.
class slice_state {
 public:
  struct parked_get {
    std::uint32_t stub = 0;
    std::uint32_t group = 0;
  };

  slice_state(message::put creation, std::uint32_t contributors, const group_steps& groups);

  /// How many of the group's steps are applied.
  std::uint64_t step_of(std::uint32_t group) const { return groups_.at(group).step; }

  /// While an update is out, it has the earlier values and no state.
  const slice_version& content() const { return content_; }
  bool updating() const { return updating_for_.has_value(); }

  /// Keeps a share. A repeat counts once; a share that cannot be part of the sum is an error.
  void accumulate(message::update share);

  /// Whether every contributor's share of the group's next step is in. After the step's pour, the
  /// shares of its `poured_contributors` ranks are enough.
  bool is_whole(std::uint32_t group, std::optional<std::uint32_t> poured_contributors) const;

  /// Of the group's next step, in rank order.
  std::vector<message::update> shares_of(std::uint32_t group) const;

  slice_update take_update(std::uint32_t group);
  void finish_update(slice_version next);

  /// Not while an update is out.
  void replace_values(payload values) { content_.values = std::move(values); }

  /// Parks a request until `version` of the group's steps are applied.
  void park(parked_get asker, std::uint64_t version);

  /// Takes out the parked requests that can now be answered, each Stub once for each group.
  std::vector<parked_get> take_answerable();

  /// The places among the contributors whose share of the group's next step is missing.
  std::vector<std::uint32_t> missing_places(std::uint32_t group) const;

 private:
  struct group_record {
    std::uint64_t step = 0;
    /// By step, then by first place.
    std::map<std::uint64_t, std::map<std::size_t, message::update>> shares;
    std::multimap<std::uint64_t, std::uint32_t> parked;
  };

  std::uint32_t contributors_;
  slice_version content_;
  std::optional<std::uint32_t> updating_for_;
  std::map<std::uint32_t, group_record> groups_;
};

}  // namespace troupe::internal
