#include "learning/tables/record_store.hpp"

#include <algorithm>
#include <bit>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_chunk_words = 2048;

/// Keeps a slot's number within 31 bits.
constexpr std::uint32_t most_records = 1U << 29U;

}  // namespace

record_store::record_store(std::size_t words)
    : words_(words),
      chunk_shift_(std::bit_width(std::max<std::size_t>(most_chunk_words / words, 1)) - 1) {
  rebuild_index();
}

std::uint32_t record_store::add(std::uint64_t key, std::uint64_t hash) {
  if (size_ == room_)
    grow();
  if ((used_slots_ + std::size_t{1}) * 10 > slots_.size() * 7)
    rebuild_index();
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
  }
  const bool ends_probes = slots_[after(place)] == empty;
  slots_[place] = ends_probes ? empty : vacated;
  used_slots_ -= ends_probes ? 1 : 0;
  --size_;

  // Removals come in runs, and each moves the last record.
  if (constexpr std::uint32_t ahead = 3; size_ >= ahead)
    prefetch_slot(mix_key(table_words::key(at(size_ - ahead))));

  // Half a chunk of slack saves a size that hovers from freeing and allocating in turn.
  const std::uint32_t chunk_records = 1U << chunk_shift_;
  if (room_ - size_ > chunk_records + chunk_records / 2) {
    chunks_.pop_back();
    room_ -= chunk_records;
  }
  if (slots_.size() > 64 && std::size_t{size_} * 10 < slots_.size() * 3)
    rebuild_index();
}

std::size_t record_store::place_of(std::uint32_t number) const {
  const std::uint64_t hash = mix_key(table_words::key(at(number)));
  const std::uint32_t wanted = tag_of(hash) + first_number + number;
  std::size_t place = home_of(hash);
  while (slots_[place] != wanted)
    place = after(place);
  return place;
}

void record_store::enter(std::uint32_t number, std::uint64_t hash) {
  std::size_t place = home_of(hash);
  while (slots_[place] >= first_number)
    place = after(place);
  used_slots_ += slots_[place] == empty ? 1 : 0;
  slots_[place] = tag_of(hash) + first_number + number;
}

void record_store::rebuild_index() {
  const std::size_t wanted = std::size_t{size_} * 5 / 2 + 4;
  if (slots_.size() * 10 < wanted * 9 || slots_.size() * 10 > wanted * 11) {
    // The records hold the keys, so the old index can go before the new one is made.
    slots_ = decltype(slots_)();
    slots_.resize(wanted, empty);
  } else {
    std::fill(slots_.begin(), slots_.end(), empty);
  }
  number_bits_ = std::bit_width(slots_.size() + first_number);
  used_slots_ = 0;
  for (std::uint32_t number = 0; number < size_; ++number)
    enter(number, mix_key(table_words::key(at(number))));
}

void record_store::grow() {
  if (size_ >= most_records) {
    throw failure("a shard of a table has reached its limit of {} keys; set evict on its layer",
                  most_records);
  }
  const std::uint32_t chunk_records = 1U << chunk_shift_;
  if (room_ >= chunk_records) {
    chunks_.push_back(std::make_unique_for_overwrite<float[]>(chunk_records * words_));
    room_ += chunk_records;
    return;
  }
  // The first chunk grows by doubling, so that a tiny table stays tiny.
  const std::uint32_t room = std::max(2 * room_, 1U);
  auto larger = std::make_unique_for_overwrite<float[]>(room * words_);
  if (size_ > 0)
    std::copy_n(at(0), size_ * words_, larger.get());
  chunks_.clear();
  chunks_.push_back(std::move(larger));
  room_ = room;
}

}  // namespace troupe::internal
