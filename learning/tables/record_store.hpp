#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "learning/tables/page_allocator.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {

/// A record is a run of 32-bit words, the same in memory and in checkpoints: a key, the number of
/// the last update that had it, and a body. A row's body is its values and then each part of the
/// optimizer's state. That of a key that waits for admission is its count.
namespace table_words {

inline constexpr std::size_t head_words = 3;
inline constexpr std::size_t waiting_words = head_words + 1;

constexpr std::size_t row_words(std::size_t dim, std::size_t state_parts) {
  return head_words + dim * (1 + state_parts);
}

template <class Number>
Number load(const float* words) {
  Number number = 0;
  std::memcpy(&number, words, sizeof number);
  return number;
}

inline std::uint64_t key(const float* words) {
  return load<std::uint64_t>(words);
}

inline std::uint32_t last_update(const float* words) {
  return load<std::uint32_t>(words + 2);
}

inline std::uint32_t count(const float* words) {
  return load<std::uint32_t>(words + head_words);
}

inline void set_last_update(float* words, std::uint32_t number) {
  std::memcpy(words + 2, &number, sizeof number);
}

inline void set_count(float* words, std::uint32_t count) {
  std::memcpy(words + head_words, &count, sizeof count);
}

}  // namespace table_words

/// Records of one length, found by key and numbered from 0 without gaps.
///
/// They lie in small chunks, so that growing copies nothing and shrinking frees memory. The index
/// is probed linearly, and is kept 30% to 70% full. A slot holds a record's number in its low
/// bits and more of the key's hash in the rest, so a probe seldom reads a wrong record.
/// `hash` is always `mix_key(key)`.
class record_store {
 public:
  static constexpr std::uint32_t none = 0xFFFF'FFFF;

  explicit record_store(std::size_t words);

  std::uint32_t size() const { return size_; }
  std::size_t words() const { return words_; }

  /// Of its chunks and its index.
  std::size_t memory_bytes() const {
    return std::size_t{room_} * words_ * sizeof(float) + slots_.size() * sizeof(std::uint32_t);
  }

  /// Valid until the next `add` or `remove`.
  float* at(std::uint32_t number) const {
    return chunks_[number >> chunk_shift_].get() + (number & ((1U << chunk_shift_) - 1)) * words_;
  }

  std::uint32_t find(std::uint64_t key, std::uint64_t hash) const {
    return probe(hash, [&](std::uint32_t number) { return table_words::key(at(number)) == key; });
  }

  /// `find` in three steps, so that the cache misses of many keys can overlap. The second gives
  /// the likely record, and fetches its first `words`.
  void prefetch_slot(std::uint64_t hash) const { __builtin_prefetch(&slots_[home_of(hash)]); }

  std::uint32_t prefetch_record(std::uint64_t hash, std::size_t words) const {
    constexpr std::size_t line_words = 16;
    const std::uint32_t likely = probe(hash, [](std::uint32_t) { return true; });
    if (likely != none) {
      const float* const start = at(likely);
      for (std::size_t word = 0; word < words; word += line_words)
        __builtin_prefetch(start + word);
      __builtin_prefetch(start + words - 1);
    }
    return likely;
  }

  std::uint32_t confirm(std::uint32_t likely, std::uint64_t key, std::uint64_t hash) const {
    return likely == none || table_words::key(at(likely)) == key ? likely : find(key, hash);
  }

  /// Fetches the place of the record that `add` will make.
  void prefetch_end() const {
    if (size_ < room_) {
      __builtin_prefetch(at(size_), 1);
      __builtin_prefetch(at(size_) + words_ - 1, 1);
    }
  }

  /// Adds a key that is absent. The rest of its record is the caller's to write.
  std::uint32_t add(std::uint64_t key, std::uint64_t hash);

  /// The last record takes over the number.
  void remove(std::uint32_t number);

 private:
  static constexpr std::uint32_t empty = 0;
  /// Probes go on past such a slot.
  static constexpr std::uint32_t vacated = 1;
  /// What a slot holds for record 0.
  static constexpr std::uint32_t first_number = 2;

  std::size_t home_of(std::uint64_t hash) const {
    return ((hash & 0xFFFF'FFFFU) * slots_.size()) >> 32U;
  }

  std::size_t after(std::size_t place) const { return place + 1 == slots_.size() ? 0 : place + 1; }

  /// Leaves out the hash's top bits, which are alike within a shard.
  std::uint32_t tag_of(std::uint64_t hash) const {
    return static_cast<std::uint32_t>(hash >> 32U) << number_bits_;
  }

  template <class Accept>
  std::uint32_t probe(std::uint64_t hash, Accept accept) const {
    const std::uint32_t base = tag_of(hash) + first_number;
    for (std::size_t place = home_of(hash); slots_[place] != empty; place = after(place)) {
      // Under another tag, or in a vacated slot, this is beyond every record.
      const std::uint32_t number = slots_[place] - base;
      if (number < size_ && accept(number))
        return number;
    }
    return none;
  }

  std::size_t place_of(std::uint32_t number) const;
  void enter(std::uint32_t number, std::uint64_t hash);
  void rebuild_index();
  void grow();

  std::vector<std::uint32_t, page_allocator<std::uint32_t>> slots_;
  std::vector<std::unique_ptr<float[]>> chunks_;
  std::size_t words_;
  std::uint32_t chunk_shift_;
  std::uint32_t number_bits_ = 0;
  std::uint32_t size_ = 0;
  /// How many records the chunks can hold.
  std::uint32_t room_ = 0;
  /// Slots that are not `empty`.
  std::uint32_t used_slots_ = 0;
};

}  // namespace troupe::internal
