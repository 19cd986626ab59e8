#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "messages/rounds.hpp"

namespace troupe::internal {

/// Collects the parts of a generation's checkpoints: a shard from each Server, and the Barrier's
/// confirmation that all Servers saved at the same point.
class checkpoint_collector {
 public:
  struct whole {
    message::checkpoint_reached reached;
    std::vector<shard_record> shards;
  };

  explicit checkpoint_collector(std::uint32_t servers) : servers_(servers) {}

  void add(const message::checkpoint_reached& reached) { parts_[reached.step].reached = reached; }

  void add(std::uint32_t server, message::shard_saved saved) {
    parts_[saved.version].shards[server] = std::move(saved);
  }

  /// Takes out the oldest checkpoint, if it has all its parts.
  std::optional<whole> take() {
    if (parts_.empty() || !parts_.begin()->second.reached ||
        parts_.begin()->second.shards.size() < servers_)
      return std::nullopt;
    parts oldest = std::move(parts_.extract(parts_.begin()).mapped());
    whole result{*oldest.reached};
    for (auto& entry : oldest.shards) {
      result.reached.updates = std::max(result.reached.updates, entry.second.updates);
      result.shards.push_back(std::move(entry.second.shard));
    }
    for (auto& entry : oldest.shards)
      add_row_files(result.shards, std::move(entry.second.row_files));
    return result;
  }

 private:
  struct parts {
    std::optional<message::checkpoint_reached> reached;
    std::map<std::uint32_t, message::shard_saved> shards;
  };

  std::uint32_t servers_;
  std::map<std::uint64_t, parts> parts_;
};

}  // namespace troupe::internal
