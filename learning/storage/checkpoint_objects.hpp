#pragma once

// How checkpoints lie in an object store. What a generation writes for a step goes under
// `checkpoints/step-N.generation-G/`, and is never overwritten. An index there says where each file
// of the manifest is, since some came with earlier checkpoints. Only the run's record makes any of
// this a checkpoint.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/storage/checkpoint.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {

inline constexpr const char* checkpoint_index_name = "index.json";

/// By the manifest's name of a file, the object that was committed. A version is empty if unknown.
using checkpoint_index = std::map<std::string, object_info>;

std::string key_in(const committed_checkpoint& saved, std::string_view file);

/// None unless Troupe gives that key to a file of a checkpoint.
std::optional<committed_checkpoint> checkpoint_holding(std::string_view key);

/// Sorted by key. It has those of uncommitted checkpoints too, and any that a user put there.
std::vector<object_info> list_checkpoint_objects(const object_store& objects);

/// These throw `damaged_checkpoint` for what is missing or not as it was written.
committed_checkpoint find_committed(const run_place& run, std::uint64_t step);
manifest fetch_manifest(const run_place& run, const committed_checkpoint& saved);
checkpoint_index fetch_index(const run_place& run, const committed_checkpoint& saved);
const object_info& object_of(const checkpoint_index& index, const shard_record& shard);

void upload_index(const run_place& run, const committed_checkpoint& saved,
                  const checkpoint_index& index);

}  // namespace troupe::internal
