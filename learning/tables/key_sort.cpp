#include "learning/tables/key_sort.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace troupe::internal {
namespace {

/// Insertion is quicker than another split for a bucket of up to this many records.
constexpr std::size_t short_bucket = 24;

/// The buckets' counters then fit the second-level cache.
constexpr std::uint64_t most_bucket_bits = 16;

void sort_by_insertion(std::span<keyed_record> records) {
  for (std::size_t next = 1; next < records.size(); ++next) {
    if (records[next - 1].key <= records[next].key)
      continue;
    const keyed_record moved = records[next];
    std::size_t place = next;
    for (; place > 0 && records[place - 1].key > moved.key; --place)
      records[place] = records[place - 1];
    records[place] = moved;
  }
}

}  // namespace

void key_sorter::sort(std::span<keyed_record> records) {
  unsorted_.assign(records.size() > short_bucket ? 1 : 0, records);
  while (!unsorted_.empty()) {
    const std::span<keyed_record> bucket = unsorted_.back();
    unsorted_.pop_back();
    split(bucket);
  }
  // No record has to leave its bucket, so one pass serves them all.
  sort_by_insertion(records);
}

void key_sorter::split(std::span<keyed_record> records) {
  std::uint64_t least = records.front().key;
  std::uint64_t most = least;
  for (const keyed_record& record : records) {
    least = std::min(least, record.key);
    most = std::max(most, record.key);
  }
  if (least == most)
    return;
  // With more buckets than records, hashed keys are nearly in order after one split.
  const auto bits = std::min<std::uint64_t>(std::bit_width(records.size()) + 1, most_bucket_bits);
  const auto shift = std::max<std::uint64_t>(std::bit_width(most - least), bits) - bits;
  places_.assign(((most - least) >> shift) + 1, 0);
  for (const keyed_record& record : records)
    ++places_[(record.key - least) >> shift];
  std::uint32_t first = 0;
  for (std::uint32_t& place : places_) {
    const std::uint32_t count = std::exchange(place, first);
    if (count > short_bucket)
      unsorted_.push_back(records.subspan(first, count));
    first += count;
  }
  copy_.assign(records.begin(), records.end());
  for (const keyed_record& record : copy_)
    records[places_[(record.key - least) >> shift]++] = record;
}

}  // namespace troupe::internal
