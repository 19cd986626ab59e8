#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "learning/storage/manifest.hpp"

namespace troupe::internal {

class table_snapshot;

/// Writes and syncs a shard. `values[i]` is the content of `runs[i]`. It uses up the snapshots.
shard_record write_shard(const std::filesystem::path& file, std::vector<run_key> runs,
                         std::span<const std::span<const float>> values,
                         std::span<const std::shared_ptr<table_snapshot>> tables = {});

/// Writes and syncs a shard whose bytes mean nothing to Troupe.
shard_record write_opaque_shard(const std::filesystem::path& file,
                                std::span<const std::byte> bytes);

/// Where a checkpoint holds `count` records of `words` 32-bit words each.
struct stored_records {
  mapped_file file;
  std::size_t offset = 0;
  std::uint64_t count = 0;
  std::size_t words = 0;
};

struct stored_table_shard {
  stored_records rows;
  stored_records waiting;
};

/// A checkpoint, mapped for reading. What was read does not stay resident. Any number of threads
/// may read at once.
class checkpoint {
 public:
  /// Checks the manifest and the sizes of the shards. Throws `damaged_checkpoint`, or a plain
  /// error if a file cannot be read, or a later version of Troupe wrote it.
  explicit checkpoint(std::filesystem::path folder);

  /// As above, on private copies of the shards, for a checkpoint that its run may remove.
  static checkpoint copy_of(std::filesystem::path folder);

  /// Reads every shard, and throws `damaged_checkpoint` if one fails its checksum.
  void verify() const;

  const std::filesystem::path& folder() const { return folder_; }
  const manifest& content() const { return manifest_; }

  /// All of a shard, by the name of its file.
  std::span<const std::byte> bytes_of(const std::string& file) const;

  /// How many elements of the field it holds.
  std::size_t size_of(const std::string& tensor, const std::string& field) const;

  /// Reads elements [first, first + out.size()), whichever shards hold them.
  void read(const std::string& tensor, const std::string& field, std::size_t first,
            std::span<float> out) const;

  /// One of the table's records, which all have its dim and state, or null.
  const table_record* find_table(const std::string& table) const;

  /// These fail if it lacks the table, or a shard of it that they need.
  const stored_table_shard& table_shard(const std::string& table, std::size_t shard) const;
  std::uint64_t table_rows(const std::string& table) const;

 private:
  struct stored_run {
    range elements;
    /// Index into `files_`.
    std::size_t file = 0;
    std::size_t offset = 0;
  };

  checkpoint(std::filesystem::path folder, bool copies);

  /// Its file is the last of `files_`.
  void index_shard(const shard_record& shard);
  std::span<const stored_run> runs_of(const std::string& tensor, const std::string& field) const;

  std::filesystem::path folder_;
  manifest manifest_;
  std::vector<mapped_file> files_;
  std::map<std::pair<std::string, std::string>, std::vector<stored_run>> runs_;
  std::map<std::pair<std::string, std::size_t>, stored_table_shard> table_shards_;
};

}  // namespace troupe::internal
