#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/cluster.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

/// A listed node's place in `cluster.nodes`. Any other name gives an index that `is_joiner`, and
/// the same in every process, so no index is handed out, and none changes when the Tracker moves.
node_index index_of_node(const cluster_spec& cluster, std::string_view name);

/// What one node knows of the others: their names, and which is the Tracker's. Any thread may use
/// it.
class node_roster {
 public:
  /// Only a joiner needs `own_name`.
  node_roster(const cluster_spec& cluster, node_index here, std::string own_name = {});

  /// The first node until it is told of another.
  node_index tracker() const;
  void follow(named_node tracker);

  /// The nodes that the Tracker has, or counts on.
  std::vector<named_node> members() const;
  void set_members(std::vector<named_node> members);

  /// Also takes an index that it does not know.
  std::string name_of(node_index node) const;

  /// Of this node, the Tracker's, the members, and those that the job lists.
  std::map<node_index, std::string> names() const;

 private:
  void collect_names();

  std::map<node_index, std::string> lasting_;
  mutable std::mutex mutex_;
  named_node tracker_;
  std::vector<named_node> members_;
  std::map<node_index, std::string> names_;
};

}  // namespace troupe::internal
