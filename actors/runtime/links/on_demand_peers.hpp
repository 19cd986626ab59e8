#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "actors/runtime/links/frames.hpp"
#include "actors/runtime/links/sockets.hpp"

namespace troupe::internal {

/// The peers that are dialled only when there is a first message for them. A peer whose link has
/// ended is removed, and so never dialled again.
class on_demand_peers {
 public:
  struct entry {
    address where;
    /// This node's dial while it is under way, and otherwise 0.
    socket_id dial = 0;
    /// What is to be sent once the link is open.
    std::vector<frame::any> waiting;
  };

  void add(const peer& other) { entries_[other.node] = {other.where}; }

  /// Null if it is no such peer.
  entry* find(node_index node) {
    const auto found = entries_.find(node);
    return found == entries_.end() ? nullptr : &found->second;
  }

  void remove(node_index node) {
    entries_.erase(node);
    notify_if_empty();
  }

  /// Removes the peers that are neither linked nor being dialled, and returns the others.
  std::vector<node_index> keep_used(const std::function<bool(node_index)>& is_linked) {
    std::erase_if(entries_, [&](const auto& each) {
      return each.second.dial == 0 && !is_linked(each.first);
    });
    std::vector<node_index> used;
    used.reserve(entries_.size());
    for (const auto& each : entries_)
      used.push_back(each.first);
    return used;
  }

  /// Calls back once, as soon as no peer is left.
  void when_empty(std::function<void()> callback) {
    when_empty_ = std::move(callback);
    notify_if_empty();
  }

 private:
  void notify_if_empty() {
    if (entries_.empty() && when_empty_)
      std::exchange(when_empty_, nullptr)();
  }

  std::map<node_index, entry> entries_;
  std::function<void()> when_empty_;
};

}  // namespace troupe::internal
