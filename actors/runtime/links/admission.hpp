#pragma once

#include <optional>

#include "actors/runtime/links/frames.hpp"
#include "actors/runtime/links/link_settings.hpp"

namespace troupe::internal {

/// Who this node is, and which authenticated processes belong to its run. It writes and checks the
/// greeting and the welcome.
class admission {
 public:
  explicit admission(const link_settings& settings);

  /// On an `unassigned` node, the Tracker's welcome changes both.
  node_index here() const { return here_; }
  std::size_t node_count() const { return nodes_.size(); }

  node_index tracker() const { return tracker_; }
  void follow(node_index tracker) { tracker_ = tracker; }

  // For a link that this node dials.

  /// To be called for each dial of the Tracker's node, and each of a client's.
  void read_folder_id() { folder_id_ = read_folder_id_(); }
  frame::greeting greeting_for(node_index listener, std::uint64_t generation) const;
  void take_welcome(const frame::welcome& welcome);

  // For a link that it accepts.

  /// Whether this is a world's Tracker, where `assign` takes the place of `check`.
  bool assigns_nodes() const { return assigner_ != nullptr; }

  /// Fills in `greeting.from`, or says why not.
  std::optional<frame::refusal> assign(frame::greeting& greeting,
                                       const std::function<bool(node_index)>& is_linked) const;

  /// Any node may dial the Tracker's. Only one of a higher index may dial another, unless the two
  /// link `on_demand`.
  std::optional<frame::refusal> check(const frame::greeting& greeting, std::uint64_t generation,
                                      bool on_demand) const;

  /// A client need not know the job. `linked` is how many the node has already.
  std::optional<frame::refusal> check_client(const frame::greeting& greeting,
                                             std::size_t linked) const;

  /// Why a second process cannot be that node.
  std::string describe_duplicate(const frame::greeting& greeting) const;

  frame::welcome welcome_for(node_index dialler) const;

 private:
  const std::string& own_name() const { return is_joiner(here_) ? name_ : nodes_[here_].name; }

  node_index here_;
  std::string name_;
  node_index tracker_;
  std::vector<node_spec> nodes_;
  job_identity job_;
  std::uint64_t incarnation_;
  std::function<std::string()> read_folder_id_;
  std::string folder_id_;
  bool admits_clients_;
  std::shared_ptr<node_assigner> assigner_;
  std::function<void(node_index, std::uint32_t)> on_assigned_;
};

}  // namespace troupe::internal
