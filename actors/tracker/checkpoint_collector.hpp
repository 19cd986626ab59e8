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
    message::cut_reached cut;
    std::vector<shard_record> shards;
  };

  explicit checkpoint_collector(std::uint32_t servers) : servers_(servers) {}

  void add(const message::cut_reached& cut) { parts_[cut.step].cut = cut; }

  void add(std::uint32_t server, message::shard_saved saved) {
    parts_[saved.version].shards[server] = std::move(saved);
  }

  /// Takes out the oldest checkpoint, if it has all its parts.
  std::optional<whole> take() {
    if (parts_.empty() || !parts_.begin()->second.cut ||
        parts_.begin()->second.shards.size() < servers_)
      return std::nullopt;
    parts oldest = std::move(parts_.extract(parts_.begin()).mapped());
    whole result{*oldest.cut};
    for (auto& entry : oldest.shards) {
      result.cut.updates = std::max(result.cut.updates, entry.second.updates);
      result.shards.push_back(std::move(entry.second.shard));
    }
    return result;
  }

 private:
  struct parts {
    std::optional<message::cut_reached> cut;
    std::map<std::uint32_t, message::shard_saved> shards;
  };

  std::uint32_t servers_;
  std::map<std::uint64_t, parts> parts_;
};

}  // namespace troupe::internal
