#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "learning/base/prefetch.hpp"
#include "learning/tables/page_arena.hpp"
#include "learning/tables/record_age.hpp"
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

inline record_age age(const float* words) {
  return {last_update(words), key(words)};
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

/// What the stores of one table lie in. Indexes keep changing size, and would leave holes among the
/// chunks.
struct record_memory {
  page_arena chunks;
  page_arena indexes;
};

/// Records of one length, found by key and numbered from 0 without gaps.
///
/// They lie in small chunks, so that growing copies nothing and shrinking frees memory. The index
/// is kept 30% to 70% full, or from 25% while it is small. A slot holds a record's number in its
/// low bits, and in the rest a *tag* of more of the key's hash, so a probe seldom reads a wrong
/// record. A probe begins with a *bucket* of slots, which fills from its front and is compared at
/// once. Only from a full one does it go on, slot by slot. `hash` is always `mix_key(key)`.
class record_store {
 public:
  static constexpr std::uint32_t none = 0xFFFF'FFFF;

  /// `memory` must outlive it, and frees what it has taken.
  record_store(std::size_t words, record_memory& memory);
  record_store(record_store&& other) noexcept = default;

  std::uint32_t size() const { return size_; }
  std::size_t words() const { return words_; }

  /// Valid until the next `add` or `remove`.
  float* at(std::uint32_t number) const {
    const std::uint32_t chunk = number >> chunk_shift_;
    return chunks_[chunk] + std::size_t{number - (chunk << chunk_shift_)} * words_;
  }

  std::uint32_t find(std::uint64_t key, std::uint64_t hash) const {
    const std::uint32_t number = guess(hash);
    if (number == no_tag && !is_full(home_of(hash)))
      return none;
    return number < size_ && table_words::key(at(number)) == key ? number : search(key, hash);
  }

  /// Nearly always the number of a key that is present, and otherwise any number. It takes no
  /// branch, and reads only what `prefetch_slot` fetches.
  std::uint32_t guess(std::uint64_t hash) const {
    const bucket_halves halves = slots_of(home_of(hash));
    const auto tagged = [tag = tag_of(hash), mask = tag_mask_](four_slots slots) {
      return slots & std::bit_cast<four_slots>((slots & mask) == tag);
    };
    four_slots found = tagged(halves.front) | tagged(halves.back);
    found |= four_slots{found[2], found[3], found[0], found[1]};
    found |= four_slots{found[1], found[0], found[3], found[2]};
    return (found[0] & ~tag_mask_) - first_number;
  }

  /// Called in this order some time before `find`, they let the cache misses of many keys overlap.
  /// For a key that is absent, the second fetches the place of its record.
  void prefetch_slot(std::uint64_t hash) const { __builtin_prefetch(&slots_[home_of(hash)]); }

  void prefetch_record(std::uint64_t hash) const {
    if (const std::uint32_t number = std::min(guess(hash), size_); number < room_)
      __builtin_prefetch(at(number));
  }

  /// Fetches the place of the record that `add` will make.
  void prefetch_end() const {
    if (size_ < room_)
      prefetch(at(size_), words_ * sizeof(float) - 1);
  }

  /// Adds a key that is absent, with a mark. The rest of its record is the caller's to write.
  std::uint32_t add(std::uint64_t key, std::uint64_t hash);

  /// The last record takes over the number, and keeps its mark.
  void remove(std::uint32_t number);

  /// A *mark* says that a record has changed since a snapshot last read it.
  void mark(std::uint32_t number) { marks_[number / 64] |= std::uint64_t{1} << number % 64; }
  void unmark(std::uint32_t number) { marks_[number / 64] &= ~(std::uint64_t{1} << number % 64); }
  void unmark_all() { std::ranges::fill(marks_, 0); }

  /// Gives `out` the numbers of the marked records, ascending.
  void list_marked(std::vector<std::uint32_t>& out) const;

 private:
  using four_slots [[gnu::vector_size(16)]] = std::uint32_t;

  struct bucket_halves {
    four_slots front;
    four_slots back;
  };

  static constexpr std::size_t bucket_slots = 8;
  static constexpr std::uint32_t empty = 0;
  /// Keeps a bucket full, so that probes still go on past it.
  static constexpr std::uint32_t vacated = 1;
  /// What a slot holds for record 0.
  static constexpr std::uint32_t first_number = 2;
  /// What `guess` gives if no record in the bucket has the tag.
  static constexpr std::uint32_t no_tag = empty - first_number;
  /// The index of a store that has never had a record. It is only read.
  static inline std::array<std::uint32_t, bucket_slots> no_slots{};

  /// A bucket is named by the place of its first slot.
  std::size_t home_of(std::uint64_t hash) const {
    return (((hash & 0xFFFF'FFFFU) * slot_count_) >> 32U) & ~(bucket_slots - 1);
  }

  std::size_t after(std::size_t place) const { return place + 1 == slot_count_ ? 0 : place + 1; }
  bool is_full(std::size_t bucket) const { return slots_[bucket + bucket_slots - 1] != empty; }

  bucket_halves slots_of(std::size_t bucket) const {
    bucket_halves halves;
    std::memcpy(&halves.front, &slots_[bucket], sizeof halves.front);
    std::memcpy(&halves.back, &slots_[bucket + bucket_slots / 2], sizeof halves.back);
    return halves;
  }

  /// Leaves out the hash's top bits, which are alike within a shard.
  std::uint32_t tag_of(std::uint64_t hash) const {
    return static_cast<std::uint32_t>(hash >> 24U) & tag_mask_;
  }

  std::uint32_t search(std::uint64_t key, std::uint64_t hash) const;
  std::size_t used_in(std::size_t bucket) const;
  std::size_t place_of(std::uint32_t number) const;
  void enter(std::uint32_t number, std::uint64_t hash);
  void rebuild_index(bool is_roomy);
  void enter_all();
  void grow();

  std::uint32_t* slots_ = no_slots.data();
  std::uint32_t slot_count_ = 0;
  std::uint32_t tag_mask_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t words_;
  std::uint32_t chunk_shift_;
  /// How many records the chunks can hold.
  std::uint32_t room_ = 0;
  std::vector<float*> chunks_;
  /// Slots that are not `empty`.
  std::uint32_t used_slots_ = 0;
  record_memory& memory_;
  /// A bit for each record. Those from `size_` on are clear.
  std::vector<std::uint64_t> marks_;
};

}  // namespace troupe::internal
