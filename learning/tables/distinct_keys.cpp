#include "learning/tables/distinct_keys.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "config/error.hpp"

namespace troupe::internal {

void key_numbering::reset(std::size_t most) {
  constexpr std::size_t most_keys = std::size_t{1} << 31U;
  if (most > most_keys)
    throw failure("a batch holds {} keys, and the limit is {}; lower train.batch_size", most,
                  most_keys);
  places_.assign(std::bit_ceil(2 * most + 1), vacant);
  mask_ = places_.size() - 1;
  keys_.clear();
}

void key_numbering::number_all(std::span<const key_entry> entries,
                               std::vector<std::uint32_t>& numbers) {
  reset(entries.size());
  numbers.resize(entries.size());
  for (std::size_t entry = 0; entry < entries.size(); ++entry)
    numbers[entry] = number_of(entries[entry].key);
}

void batch_keys::index(std::span<const key_entry> entries) {
  numbering_.number_all(entries, slots_);
  group_by_server();
  occurrences_.assign(keys_.size(), 0);
  fields_.resize(keys_.size());
  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    const std::uint32_t slot = slots_[entry] = places_[slots_[entry]];
    ++occurrences_[slot];
    fields_[slot] = entries[entry].field;
  }
}

void batch_keys::group_by_server() {
  const std::span<const std::uint64_t> numbered = numbering_.keys();
  const auto servers = static_cast<std::uint32_t>(ends_.size());
  places_.resize(numbered.size());
  keys_.resize(numbered.size());
  std::fill(ends_.begin(), ends_.end(), 0);
  for (std::size_t number = 0; number < numbered.size(); ++number)
    ++ends_[places_[number] = server_of_shard(shard_of(numbered[number]), servers)];
  // Each end starts at its run's beginning, and moves on as the run fills.
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), std::uint32_t{0});
  for (std::size_t number = 0; number < numbered.size(); ++number) {
    places_[number] = ends_[places_[number]]++;
    keys_[places_[number]] = numbered[number];
  }
}

}  // namespace troupe::internal
