#pragma once

#include <cstdint>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// Every table has this many shards, whatever the Servers. Checkpoints and caps depend on it.
inline constexpr std::uint32_t table_shards = 240;

/// Spreads keys with any pattern evenly: MurmurHash3's finaliser. The high half chooses the shard,
/// so hash maps take the low half.
constexpr std::uint64_t mix_key(std::uint64_t key) {
  key = (key ^ (key >> 33U)) * 0xFF51AFD7ED558CCD;
  key = (key ^ (key >> 33U)) * 0xC4CEB9FE1A85EC53;
  return key ^ (key >> 33U);
}

constexpr std::uint32_t shard_of(std::uint64_t key) {
  return static_cast<std::uint32_t>(((mix_key(key) >> 32U) * table_shards) >> 32U);
}

constexpr std::uint32_t server_of_shard(std::uint32_t shard, std::uint32_t servers) {
  return shard * servers / table_shards;
}

/// The shards for which `server_of_shard` gives `server`.
constexpr range shards_of_server(std::uint32_t server, std::uint32_t servers) {
  const std::size_t first = (server * table_shards + servers - 1) / servers;
  return {first, ((server + 1) * table_shards + servers - 1) / servers - first};
}

}  // namespace troupe::internal
