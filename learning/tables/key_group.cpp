#include "learning/tables/key_group.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

constexpr std::size_t most_group_keys = 128;
constexpr std::size_t most_group_values = 1024;

}  // namespace

key_group::key_group(const table_settings& settings)
    : capacity_(std::clamp<std::size_t>(most_group_values / settings.dim, 1, most_group_keys)),
      first_(settings) {}

void key_group::locate(held_shards& table, std::span<const std::uint64_t> keys, std::size_t begin,
                       std::size_t words_needed) {
  present.resize(std::min(capacity_, keys.size() - begin));
  std::size_t position = begin;
  for (key_location& place : present) {
    const std::uint64_t key = keys[position];
    place = {&table.shard_for(key), mix_key(key), record_store::none, position};
    place.shard->rows.prefetch_slot(place.hash);
    ++position;
  }
  for (key_location& place : present)
    place.row = place.shard->rows.prefetch_record(place.hash, words_needed);
  absent.clear();
  std::size_t found = 0;
  for (key_location place : present) {
    place.row = place.shard->rows.confirm(place.row, keys[place.position], place.hash);
    if (place.row == record_store::none)
      absent.push_back(place);
    else
      present[found++] = place;
  }
  present.resize(found);
}

void key_group::write_first_values_of_absent(std::span<const std::uint64_t> keys, float* out) {
  absent_keys_.clear();
  for (const key_location& place : absent)
    absent_keys_.push_back(keys[place.position]);
  first_.write(absent_keys_, out);
}

}  // namespace troupe::internal
