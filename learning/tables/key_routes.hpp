#pragma once

// The functions of shards.hpp for many keys at once, with vector instructions.

#include <cstdint>
#include <span>

namespace troupe::internal {

/// Writes each key's `mix_key` and `shard_of`.
void route_to_shards(std::span<const std::uint64_t> keys, std::uint64_t* hashes,
                     std::uint32_t* shards);

/// Writes which of so many Servers has each key's shard.
void route_to_servers(std::span<const std::uint64_t> keys, std::uint32_t servers,
                      std::uint32_t* out);

}  // namespace troupe::internal
