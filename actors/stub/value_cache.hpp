#pragma once

#include <map>
#include <optional>
#include <utility>

#include "actors/runtime/actor_self.hpp"
#include "messages/training_setup.hpp"

namespace troupe::internal {

/// The newest values of each bucket for each of a node's Workers, and the fetches that wait for a
/// later version.
class value_cache {
 public:
  value_cache(actor_self self, const training_setup& setup) : self_(self), setup_(setup) {}

  /// Answers now, or when that version is stored. Returns whether any version is held yet.
  bool fetch(std::uint32_t worker, const message::fetch& request);

  /// With `cluster.share_parameters`, the values also replace those held for other worker groups
  /// that use the same Servers.
  void store(std::uint32_t worker, message::bucket_values values);

  /// The newest version of each bucket that it holds for any Worker.
  std::map<std::uint32_t, std::uint64_t> versions() const;

 private:
  struct entry {
    std::optional<message::bucket_values> newest;
    std::optional<std::uint64_t> wanted_version;
  };

  void share_with_other_groups(std::uint32_t worker, const message::bucket_values& values);
  void answer_if_wanted(std::uint32_t worker, entry& held);

  actor_self self_;
  const training_setup& setup_;
  /// By Worker and bucket.
  std::map<std::pair<std::uint32_t, std::uint32_t>, entry> entries_;
};

}  // namespace troupe::internal
