#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <troupe/communicator.hpp>

#include "library/ranks/world.hpp"

namespace troupe::internal {

/// Some ranks of a world, and their calls. It stands behind a communicator of either C++ or C.
struct rank_group {
  static std::shared_ptr<const rank_group> of_all(const std::shared_ptr<world>& owner);

  /// `members` are distinct ranks of this group, and this rank is one of them. Null while another
  /// part with the same members, name and tag lives.
  std::shared_ptr<const rank_group> part(std::span<const int> members, std::string_view name,
                                         int tag) const;

  /// `is_awaited` says that a wait follows at once. `timeout` replaces the world's.
  std::shared_ptr<call_record> start(erased_call call, bool is_awaited,
                                     std::optional<duration> timeout = {}) const;
  void run(erased_call call) const;

  void print(std::string_view line) const;
  std::uint64_t checkpoint(std::string_view global, std::string_view local) const;
  saved_state load_checkpoint() const;
  void shut_down() const;

  std::shared_ptr<world> owner;
  group_ranks ranks;
};

}  // namespace troupe::internal
