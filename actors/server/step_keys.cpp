#include "actors/server/step_keys.hpp"

#include <algorithm>

namespace troupe::internal {

std::span<const std::uint32_t> step_keys::places_of(const payload& sent) {
  const auto keys = sent.view<std::uint64_t>();
  // A share mostly has the keys of its Worker's pull, and in shared memory the very same.
  for (const numbered_list& known : std::span{lists_}.first(list_count_)) {
    const auto earlier = known.keys.view<std::uint64_t>();
    if (earlier.size() == keys.size() &&
        (earlier.data() == keys.data() || std::equal(keys.begin(), keys.end(), earlier.begin())))
      return known.places;
  }
  if (list_count_ == lists_.size())
    lists_.emplace_back();
  numbered_list& added = lists_[list_count_++];
  added.keys = sent;
  added.places.resize(keys.size());
  numbering_.number_more(keys, added.places);
  return added.places;
}

bool step_keys::are_all_in(std::span<const std::span<const std::uint32_t>> places) const {
  return std::ranges::all_of(std::span{lists_}.first(list_count_), [&](const numbered_list& known) {
    return std::ranges::any_of(places, [&](std::span<const std::uint32_t> given) {
      return given.data() == known.places.data();
    });
  });
}

void step_keys::clear() {
  numbering_.reset(numbering_.keys().size());
  for (numbered_list& known : lists_)
    known.keys = {};
  list_count_ = 0;
}

}  // namespace troupe::internal
