#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/server/server_setup.hpp"
#include "actors/server/slice_update.hpp"

namespace troupe::internal {

/// A slice on its Server: its version, and for each worker group the shares of coming steps and who
/// is waiting. Groups' steps apply one at a time, as they become whole.
class slice_state {
 public:
  struct parked_get {
    std::uint32_t stub = 0;
    std::uint32_t group = 0;
  };

  /// `whole` is the slice's bucket, which must outlive it.
  slice_state(slice_version content, const bucket& whole, const steps_by_group& groups);

  /// How many of the group's steps are applied.
  std::uint64_t step_of(std::uint32_t group) const { return groups_.at(group).step; }

  /// While an update runs, it has the earlier values and no state.
  const slice_version& content() const { return content_; }
  bool updating() const { return updating_for_.has_value(); }

  /// Keeps a share. A repeat counts once; a share that cannot be part of the sum is an error.
  void accumulate(message::update share);

  /// Whether every contributor's share of the group's next step is in. After the step's pour, the
  /// shares of its `poured_contributors` ranks are enough.
  bool is_whole(std::uint32_t group, std::optional<std::uint32_t> poured_contributors) const;

  /// Of the group's next step, in rank order.
  std::vector<message::update> shares_of(std::uint32_t group) const;

  /// Keeps the gradient of the group's next step, so that its update need not make it again.
  void keep_measured(std::uint32_t group, payload gradient) {
    groups_.at(group).measured = std::move(gradient);
  }

  /// The group's next step, which must be whole. The slice is `updating` until `finish_update`.
  slice_update take_update(std::uint32_t group);
  void finish_update(slice_version next);

  /// Not while an update runs.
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
    payload measured;
  };

  bool has_right_size(const message::update& share) const;

  const bucket& bucket_;
  std::uint32_t contributors_;
  slice_version content_;
  std::optional<std::uint32_t> updating_for_;
  std::map<std::uint32_t, group_record> groups_;
};

}  // namespace troupe::internal
