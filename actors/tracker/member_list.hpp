#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/tracker/job_recorder.hpp"
#include "config/cluster.hpp"

namespace troupe::internal {

/// Which nodes have joined, and whether a generation may start without the others.
class member_list {
 public:
  explicit member_list(cluster_spec cluster);

  void join(node_index node, message::join request);
  void lose(node_index node, duration now);

  /// The node wants to go, so nobody will wait for its return.
  void mark_leaving(node_index node) { members_.at(node).leaving = true; }

  bool has_joined(node_index node) const { return members_.at(node).info.has_value(); }
  bool is_leaving(node_index node) const { return members_.at(node).leaving; }
  const node_info& info(node_index node) const { return *members_.at(node).info; }

  /// Ascending.
  std::vector<node_index> joined() const;

  /// The absent nodes that a generation must still wait for. A job's first start waits for all; a
  /// job that is under way waits for each until its `rejoin_timeout` is over.
  std::vector<node_index> awaited(duration now) const;

  /// The job has run with these nodes, or some of them.
  void mark_under_way() { under_way_ = true; }
  bool is_under_way() const { return under_way_; }

  /// Says how a node's build or CPU differs from the Tracker's; empty if neither does.
  std::string difference_from_tracker(node_index node) const;

  std::vector<node_listing> listing() const;

  /// Such as `node w1` or `nodes w1, w2`.
  std::string name(const std::vector<node_index>& nodes) const;

 private:
  struct member {
    std::optional<node_info> info;
    duration absent_since{};
    bool leaving = false;
  };

  cluster_spec cluster_;
  std::vector<member> members_;
  bool under_way_ = false;
};

}  // namespace troupe::internal
