#include "learning/scoring/saved_table.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace troupe::internal {

saved_table::saved_table(std::span<const std::uint64_t> ascending, std::span<const float> rows)
    : keys(ascending), values(rows) {
  constexpr std::size_t keys_in_bucket = 16;
  constexpr int most_bucket_bits = 22;
  is_sorted_ = std::ranges::adjacent_find(keys, std::greater_equal{}) == keys.end();
  if (keys.empty())
    return;
  const int bits =
      std::clamp<int>(std::bit_width(keys.size() / keys_in_bucket), 1, most_bucket_bits);
  shift_ = std::max(static_cast<int>(std::bit_width(keys.back())) - bits, 0);
  starts_.resize(std::size_t{1} << bits);
  for (const std::uint64_t key : keys)
    ++starts_[bucket_of(key)];
  widest_ = std::ranges::max(starts_);
  for (std::size_t before = 0; std::size_t & start : starts_)
    before += std::exchange(start, std::min(before, keys.size() - widest_));
}

void saved_table::find(std::span<const std::uint64_t> wanted, std::span<std::size_t> places) const {
  if (keys.empty()) {
    std::ranges::fill(places, absent);
    return;
  }
  std::ranges::transform(wanted, places.begin(),
                         [this](std::uint64_t key) { return starts_[bucket_of(key)]; });
  // The binary searches take each step together and without a branch, so that their cache misses
  // overlap.
  constexpr std::size_t together = 64;
  for (std::size_t first = 0; first < wanted.size(); first += together) {
    const std::size_t end = std::min(first + together, wanted.size());
    for (std::size_t count = widest_; count > 1; count -= count / 2) {
      const std::size_t half = count / 2;
      for (std::size_t index = first; index < end; ++index)
        places[index] +=
            half * static_cast<std::size_t>(keys[places[index] + half] <= wanted[index]);
    }
    for (std::size_t index = first; index < end; ++index) {
      if (keys[places[index]] != wanted[index])
        places[index] = absent;
    }
  }
}

}  // namespace troupe::internal
