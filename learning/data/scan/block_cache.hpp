#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// A shuffle's 16 streams each read up to 5 blocks at a time, and more as their windows change.
inline constexpr std::size_t cached_blocks = 96;

/// Keeps the blocks that were used last. Any number of threads may fetch.
template <class Block>
class block_cache {
 public:
  using held_blocks = std::vector<std::shared_ptr<const Block>>;

  explicit block_cache(std::size_t blocks) : slots_(blocks) {}

  /// Calls `take(index, block)` for each of `rows`, and
  /// `load(number)` for a block that is not cached. `held` keeps those blocks alive.
  template <class Load, class Take>
  void fetch(std::span<const row_location> rows, held_blocks& held, Load load, Take take) const {
    held.clear();
    // Loading holds the lock too, since the other threads may be about to need the same blocks.
    const std::lock_guard lock(mutex_);
    ++fetches_;
    const auto take_cached = [&](std::size_t index) {
      slot& place = slots_[rows[index].block];
      if (!place.loaded)
        return false;
      if (std::exchange(place.last_use, fetches_) != fetches_)
        held.push_back(place.loaded);
      take(index, *place.loaded);
      return true;
    };
    std::vector<std::size_t> missed;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (!take_cached(index))
        missed.push_back(index);
    }
    // Block by block, so that none is loaded twice however many the rows come from.
    std::ranges::sort(missed, {}, [&](std::size_t index) { return rows[index].block; });
    for (const std::size_t index : missed) {
      while (!take_cached(index)) {
        make_room();
        const std::uint32_t block = rows[index].block;
        slots_[block].loaded = load(block);
        cached_.push_back(block);
      }
    }
  }

  void clear() const {
    const std::lock_guard lock(mutex_);
    for (const std::uint32_t block : std::exchange(cached_, {}))
      slots_[block] = {};
  }

 private:
  struct slot {
    std::shared_ptr<const Block> loaded;
    /// The number of the last call of `fetch` that used it.
    std::uint64_t last_use = 0;
  };

  void make_room() const {
    if (cached_.size() < cached_blocks)
      return;
    const auto oldest = std::ranges::min_element(
        cached_, {}, [&](std::uint32_t each) { return slots_[each].last_use; });
    slots_[*oldest] = {};
    cached_.erase(oldest);
  }

  mutable std::mutex mutex_;
  mutable std::vector<slot> slots_;
  mutable std::vector<std::uint32_t> cached_;
  mutable std::uint64_t fetches_ = 0;
};

}  // namespace troupe::internal
