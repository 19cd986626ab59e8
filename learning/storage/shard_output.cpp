#include "learning/storage/shard_output.hpp"

#include <bit>

#include "learning/tables/table_snapshot.hpp"

namespace troupe::internal {

static_assert(std::endian::native == std::endian::little, "shards hold little-endian floats");

void shard_output::write(std::span<const float> words) {
  checksum_.add(std::as_bytes(words));
  out_.write(std::as_bytes(words));
  unsynced_.count += words.size_bytes();
  if (unsynced_.count >= std::size_t{1} << 20U) {
    out_.begin_sync(unsynced_.first, unsynced_.count);
    unsynced_ = {unsynced_.end(), 0};
  }
}

std::uint64_t shard_output::finish() {
  out_.sync_and_close();
  return checksum_.value();
}

table_record describe_table(const table_snapshot& snapshot) {
  const table_settings& settings = snapshot.settings();
  const range shards = snapshot.shards();
  table_record table{settings.name, settings.dim, settings.rule->state_names(),
                     static_cast<std::uint32_t>(shards.first)};
  for (std::size_t shard = shards.first; shard < shards.end(); ++shard) {
    table.rows.push_back(snapshot.facts(shard).rows);
    table.waiting.push_back(snapshot.facts(shard).waiting);
  }
  return table;
}

std::int64_t modified_time(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::last_write_time(file, ignored).time_since_epoch().count();
}

}  // namespace troupe::internal
