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

/// A shuffle window may touch this many blocks and still be read from the cache.
inline constexpr std::size_t cached_blocks = 80;

/// Keeps the blocks that were used last. Once all are added, any number of threads may fetch.
template <class Block>
class block_cache {
 public:
  using held_blocks = std::vector<std::shared_ptr<const Block>>;

  void add_block() { slots_.emplace_back(); }

  /// Calls `take(index, block)` for each of `rows`, whose blocks count from `first_block`, and
  /// `load(number)` for a block that is not cached. `held` keeps those blocks alive.
  template <class Load, class Take>
  void fetch(std::uint32_t first_block, std::span<const row_location> rows, held_blocks& held,
             Load load, Take take) const {
    held.clear();
    // Loading holds the lock too, since the other threads are about to need the same blocks.
    const std::lock_guard lock(mutex_);
    ++fetches_;
    const auto take_cached = [&](std::size_t index) {
      slot& place = slots_[first_block + rows[index].block];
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
        const std::uint32_t block = first_block + rows[index].block;
        slots_[block].loaded = load(block);
        cached_.push_back(block);
      }
    }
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
