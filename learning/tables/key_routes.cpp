#include "learning/tables/key_routes.hpp"

#include "learning/base/vectorised.hpp"
#include "learning/tables/shards.hpp"

namespace troupe::internal {

TROUPE_VECTORISED_WHOLE void route_to_shards(std::span<const std::uint64_t> keys,
                                             std::uint64_t* hashes, std::uint32_t* shards) {
#pragma omp simd
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::uint64_t key = keys[index];
    hashes[index] = mix_key(key);
    shards[index] = shard_of(key);
  }
}

TROUPE_VECTORISED_WHOLE void route_to_servers(std::span<const std::uint64_t> keys,
                                              std::uint32_t servers, std::uint32_t* out) {
#pragma omp simd
  for (std::size_t index = 0; index < keys.size(); ++index)
    out[index] = server_of_shard(shard_of(keys[index]), servers);
}

}  // namespace troupe::internal
