// A probe misses the cache twice, in the index and in the record. So records are first only
// guessed, with no branch on what memory holds, and the misses of many keys overlap. A later pass
// confirms the guesses, and only the few that fail take the index's exact path.

#include "learning/tables/found_rows.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "learning/tables/key_routes.hpp"
#include "learning/tables/row_copy.hpp"
#include "learning/tables/table_shard.hpp"

namespace troupe::internal {
namespace {

/// Starts to fetch the key and values of a record, and returns it.
[[gnu::always_inline]] inline float* fetch_guess(const record_store& store, std::uint32_t number,
                                                 std::span<float> blank) {
  if (store.size() == 0)
    return blank.data();
  float* const record = store.at(number < store.size() ? number : 0);
  __builtin_prefetch(record);
  __builtin_prefetch(record + blank.size() - 1);
  return record;
}

}  // namespace

struct found_rows::key_block {
  /// Takes the keys of `list` from place `from` on.
  key_block(const held_shards& table, std::span<const std::uint64_t> list, std::size_t from)
      : first(from), keys(list.subspan(from, std::min(block_keys, list.size() - from))) {
    std::array<std::uint32_t, block_keys> shards;
    route_to_shards(keys, hashes.data(), shards.data());
    const range held = table.numbers;
    const table_shard* const first_shard = table.shards.data();
#pragma GCC unroll 4
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (shards[index] - held.first >= held.count)
        table.refuse(keys[index]);
      stores[index] = &first_shard[shards[index] - held.first].rows;
    }
  }

  std::size_t first;
  std::span<const std::uint64_t> keys;
  std::array<std::uint64_t, block_keys> hashes;
  std::array<const record_store*, block_keys> stores;
};

found_rows::found_rows(held_shards& table)
    : table_(table), first_(table.settings), blank_(table_words::head_words + table.settings.dim) {}

void found_rows::find(std::span<const std::uint64_t> keys, const found_rows* guide) {
  if (std::exchange(changes_seen_, table_.changes) != table_.changes) {
    rows_seen_ = table_.rows();
    clear();
  }
  if (records_.size() < keys.size()) {
    records_.resize(keys.size());
    numbers_.resize(keys.size());
  }
  while (count_ < keys.size()) {
    const key_block block(table_, keys, count_);
    if (guide != nullptr && guide->rows_seen_ == rows_seen_)
      follow(*guide, block);
    else
      probe(block);
    confirm(block);
    count_ += block.keys.size();
  }
}

void found_rows::follow(const found_rows& guide, const key_block& block) {
  const std::span<float> blank = blank_;
  for (std::size_t index = 0; index < block.keys.size(); ++index) {
    const std::size_t place = block.first + index;
    numbers_[place] = guide.numbers_[place];
    records_[place] = fetch_guess(*block.stores[index], numbers_[place], blank);
  }
}

void found_rows::probe(const key_block& block) {
  const std::size_t count = block.keys.size();
  const std::span<float> blank = blank_;
  std::uint32_t* const numbers = &numbers_[block.first];
  float** const records = &records_[block.first];
  // Asking for all buckets first is slower, since a processor may drop prefetches in a long burst.
  constexpr std::size_t ahead = 32;
  for (std::size_t index = 0; index < std::min(ahead, count); ++index)
    block.stores[index]->prefetch_slot(block.hashes[index]);
  for (std::size_t index = 0; index < count; ++index) {
    if (index + ahead < count)
      block.stores[index + ahead]->prefetch_slot(block.hashes[index + ahead]);
    const std::uint32_t number = block.stores[index]->guess(block.hashes[index]);
    records[index] = fetch_guess(*block.stores[index], number, blank);
    numbers[index] = number;
  }
}

void found_rows::confirm(const key_block& block) {
  float** const records = &records_[block.first];
  std::array<std::uint32_t, block_keys> wrong;
  std::size_t count = 0;
  for (std::size_t index = 0; index < block.keys.size(); ++index) {
    wrong[count] = static_cast<std::uint32_t>(index);
    count += table_words::key(records[index]) != block.keys[index] ? 1 : 0;
  }
  // A guide's guesses were made without this table's index.
  for (const std::uint32_t index : std::span{wrong}.first(count))
    block.stores[index]->prefetch_slot(block.hashes[index]);
  for (const std::uint32_t index : std::span{wrong}.first(count)) {
    const record_store& store = *block.stores[index];
    const std::uint32_t number = store.find(block.keys[index], block.hashes[index]);
    numbers_[block.first + index] = number;
    records[index] = number == record_store::none ? blank_.data() : store.at(number);
  }
}

void found_rows::read(std::span<const std::uint64_t> keys, std::span<const std::uint32_t> places,
                      bool first_if_absent, std::span<float> out) {
  const std::size_t dim = table_.settings.dim;
  gather_records(records_, places, table_words::head_words, dim, out.data());
  if (!first_if_absent || table_.settings.initial_deviation == 0)
    return;

  absent_.resize(places.size());
  std::size_t count = 0;
  for (std::uint32_t index = 0; index < places.size(); ++index) {
    absent_[count] = index;
    count += has_row(places[index]) ? 0 : 1;
  }
  absent_keys_.resize(count);
  for (std::size_t index = 0; index < count; ++index)
    absent_keys_[index] = keys[places[absent_[index]]];
  absent_values_.resize(count * dim);
  first_.write(absent_keys_, absent_values_.data());
  scatter_rows(absent_values_, std::span{absent_}.first(count), dim, out);
}

}  // namespace troupe::internal
