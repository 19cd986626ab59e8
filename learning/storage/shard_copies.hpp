#pragma once

// A node's copies of checkpoint files, for a run in an object store. Each Server keeps those of its
// last two checkpoints in the working folder, named by their checksums, so that a recovery fetches
// only what was on another node.

#include <filesystem>
#include <optional>
#include <span>

#include "learning/storage/manifest.hpp"
#include "learning/storage/run_place.hpp"

namespace troupe::internal {

/// The part of the working folder that is this Server's.
std::filesystem::path server_folder(const run_place& run, std::uint32_t server);

/// Takes over the files in `staged`, and keeps the earlier ones among `shards`.
void keep_shard_copies(const run_place& run, std::uint32_t server,
                       const std::filesystem::path& staged, std::span<const shard_record> shards);

/// The file under `key`, from any Server's copies or else from the store, and then kept for
/// `server` if there is one. Throws `damaged_checkpoint` if it is missing or fails its checksum.
mapped_file fetch_shard(const run_place& run, const std::string& key, const shard_record& shard,
                        std::optional<std::uint32_t> server = {});

/// The same from the store alone, with none of it kept.
void verify_stored_shard(const run_place& run, const object_info& object,
                         const shard_record& shard);

}  // namespace troupe::internal
