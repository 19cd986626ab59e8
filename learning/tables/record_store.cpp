#include "learning/tables/record_store.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_chunk_words = 2048;

/// Keeps a slot's number within 31 bits.
constexpr std::uint32_t most_records = 1U << 29U;

/// An index with fewer records, which costs little memory, grows in longer strides.
constexpr std::uint32_t few_records = 2048;

}  // namespace

record_store::record_store(std::size_t words, record_memory& memory)
    : words_(static_cast<std::uint32_t>(words)),
      chunk_shift_(std::bit_width(std::max<std::size_t>(most_chunk_words / words, 1)) - 1),
      memory_(memory) {}

std::uint32_t record_store::search(std::uint64_t key, std::uint64_t hash) const {
  const std::uint32_t base = tag_of(hash) + first_number;
  for (std::size_t place = home_of(hash); slots_[place] != empty; place = after(place)) {
    // Under another tag, or in a vacated slot, this is beyond every record.
    const std::uint32_t number = slots_[place] - base;
    if (number < size_ && table_words::key(at(number)) == key)
      return number;
  }
  return none;
}

inline std::size_t record_store::used_in(std::size_t bucket) const {
  const bucket_halves halves = slots_of(bucket);
  // A comparison gives -1 where it holds.
  const auto empties = (halves.front == empty) + (halves.back == empty);
  return bucket_slots + empties[0] + empties[1] + empties[2] + empties[3];
}

inline void record_store::enter(std::uint32_t number, std::uint64_t hash) {
  std::size_t place = home_of(hash);
  if (!is_full(place))
    place += used_in(place);
  while (slots_[place] >= first_number)
    place = after(place);
  used_slots_ += slots_[place] == empty ? 1 : 0;
  slots_[place] = tag_of(hash) + first_number + number;
}

std::uint32_t record_store::add(std::uint64_t key, std::uint64_t hash) {
  if (size_ == room_)
    grow();
  if ((used_slots_ + std::size_t{1}) * 10 > std::size_t{slot_count_} * 7)
    rebuild_index(size_ < few_records && used_slots_ == size_);
  if (size_ / 64 == marks_.size())
    marks_.push_back(0);
  mark(size_);
  std::memcpy(at(size_), &key, sizeof key);
  enter(size_, hash);
  return size_++;
}

void record_store::remove(std::uint32_t number) {
  const std::size_t place = place_of(number);
  const std::uint32_t last = size_ - 1;
  if (number != last) {
    slots_[place_of(last)] -= last - number;
    std::copy_n(at(last), words_, at(number));
    unmark(number);
    marks_[number / 64] |= (marks_[last / 64] >> last % 64 & 1U) << number % 64;
  }
  unmark(last);
  if (const std::size_t bucket = place - place % bucket_slots; is_full(bucket)) {
    slots_[place] = vacated;
  } else {
    std::uint32_t& last_used = slots_[bucket + used_in(bucket) - 1];
    slots_[place] = last_used;
    last_used = empty;
    --used_slots_;
  }
  --size_;

  // Removals come in runs, and each moves the last record.
  if (constexpr std::uint32_t ahead = 3; size_ >= ahead)
    prefetch_slot(mix_key(table_words::key(at(size_ - ahead))));

  // Half a chunk of slack saves a size that hovers from freeing and allocating in turn.
  const std::uint32_t chunk_records = 1U << chunk_shift_;
  if (room_ - size_ > chunk_records + chunk_records / 2) {
    memory_.chunks.deallocate(chunks_.back(), std::size_t{chunk_records} * words_);
    chunks_.pop_back();
    room_ -= chunk_records;
  }
  if (slot_count_ > 64 && std::size_t{size_} * 10 < std::size_t{slot_count_} * 3)
    rebuild_index(false);
}

void record_store::list_marked(std::vector<std::uint32_t>& out) const {
  out.clear();
  for (std::uint32_t word = 0; word < marks_.size(); ++word) {
    for (std::uint64_t bits = marks_[word]; bits != 0; bits &= bits - 1)
      out.push_back(word * 64 + static_cast<std::uint32_t>(std::countr_zero(bits)));
  }
}

std::size_t record_store::place_of(std::uint32_t number) const {
  const std::uint64_t hash = mix_key(table_words::key(at(number)));
  const std::uint32_t wanted = tag_of(hash) + first_number + number;
  std::size_t place = home_of(hash);
  while (slots_[place] != wanted)
    place = after(place);
  return place;
}

void record_store::rebuild_index(bool is_roomy) {
  const std::size_t least = std::size_t{size_} * (is_roomy ? 8 : 5) / 2;
  const std::size_t wanted = (least / bucket_slots + 1) * bucket_slots;
  if (const std::size_t held = slot_count_; held * 10 < wanted * 9 || held * 10 > wanted * 11) {
    // The records hold the keys, so the old index can go before the new one is made.
    if (std::exchange(slot_count_, 0) > 0)
      memory_.indexes.deallocate(std::exchange(slots_, no_slots.data()), held);
    slots_ = memory_.indexes.allocate<std::uint32_t>(wanted);
    slot_count_ = static_cast<std::uint32_t>(wanted);
  }
  std::fill_n(slots_, slot_count_, empty);
  tag_mask_ = ~std::uint32_t{0} << std::bit_width(slot_count_ + first_number);
  enter_all();
}

void record_store::enter_all() {
  // Counting what each bucket holds is much quicker than looking, as `enter` must.
  std::vector<std::uint8_t> used(slot_count_ / bucket_slots);
  std::array<std::uint64_t, 256> hashes;
  for (std::uint32_t first = 0; first < size_; first += hashes.size()) {
    const auto count = std::min<std::uint32_t>(hashes.size(), size_ - first);
    for (std::uint32_t index = 0; index < count; ++index)
      hashes[index] = mix_key(table_words::key(at(first + index)));
    for (std::uint32_t index = 0; index < count; ++index) {
      std::size_t bucket = home_of(hashes[index]);
      while (used[bucket / bucket_slots] == bucket_slots)
        bucket = after(bucket + bucket_slots - 1);
      slots_[bucket + used[bucket / bucket_slots]++] =
          tag_of(hashes[index]) + first_number + first + index;
    }
  }
  used_slots_ = size_;
}

void record_store::grow() {
  if (size_ >= most_records) {
    throw failure("a shard of a table has reached its limit of {} keys; set evict on its layer",
                  most_records);
  }
  const std::size_t words = words_;
  const std::uint32_t chunk_records = 1U << chunk_shift_;
  if (room_ == 0 || room_ >= chunk_records) {
    const std::uint32_t records = room_ == 0 ? 1 : chunk_records;
    chunks_.push_back(memory_.chunks.allocate<float>(records * words));
    room_ += records;
    return;
  }
  // The first chunk grows by doubling, so that a tiny table stays tiny.
  float* const larger = memory_.chunks.allocate<float>(2 * room_ * words);
  std::copy_n(at(0), size_ * words, larger);
  memory_.chunks.deallocate(std::exchange(chunks_.front(), larger), room_ * words);
  room_ *= 2;
}

}  // namespace troupe::internal
