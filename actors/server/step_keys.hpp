#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learning/tables/distinct_keys.hpp"
#include "messages/payload.hpp"

namespace troupe::internal {

/// The distinct keys that a Server has been sent for one lookup since its last update, in training
/// pulls and in shares.
class step_keys {
 public:
  /// For each of `sent`, its place in `keys`, where the new ones are added. It holds until `clear`.
  std::span<const std::uint32_t> places_of(const payload& sent);

  std::span<const std::uint64_t> keys() const { return numbering_.keys(); }

  /// Whether `places` has all that `places_of` has returned, and so every key.
  bool are_all_in(std::span<const std::span<const std::uint32_t>> places) const;

  void clear();

 private:
  struct numbered_list {
    payload keys;
    std::vector<std::uint32_t> places;
  };

  key_numbering numbering_;
  /// Those from `list_count_` on are kept only for their memory.
  std::vector<numbered_list> lists_;
  std::size_t list_count_ = 0;
};

}  // namespace troupe::internal
