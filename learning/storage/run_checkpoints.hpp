#pragma once

// Reading a run's committed checkpoints, in a folder or in an object store. They throw as
// `checkpoint` does.

#include <filesystem>
#include <functional>
#include <optional>

#include "learning/storage/checkpoint.hpp"
#include "learning/storage/run_place.hpp"

namespace troupe::internal {

using shard_filter = std::function<bool(const shard_record&)>;

manifest manifest_at(const run_place& run, std::uint64_t step);

/// That of the newest checkpoint whose manifest is not damaged. The run may be live.
std::optional<manifest> newest_manifest(const run_place& run);

/// With all its files, or those that are needed. From an object store they are fetched and checked
/// now, and kept on this node for `server` if there is one.
checkpoint open_checkpoint(const run_place& run, std::uint64_t step,
                           const shard_filter& is_needed = {},
                           std::optional<std::uint32_t> server = {});

// These take what a user may name: any local folder that holds a manifest, or the
// `checkpoint_folder` of a run in S3.

bool is_checkpoint(const std::filesystem::path& folder);
manifest manifest_at(const std::filesystem::path& folder);
checkpoint open_checkpoint(const std::filesystem::path& folder);

/// On private copies of the files, for a checkpoint that its run may remove.
checkpoint copy_checkpoint(const std::filesystem::path& folder);

}  // namespace troupe::internal
