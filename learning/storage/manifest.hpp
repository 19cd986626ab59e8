#pragma once

// What a checkpoint's `manifest.json` says: where the job stood, and what each shard file holds.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"
#include "learning/base/file_io.hpp"
#include "learning/base/identity.hpp"
#include "learning/base/ranges.hpp"
#include "learning/plan/early_stopping.hpp"
#include "learning/plan/plateau.hpp"
#include "learning/tables/record_age.hpp"

namespace troupe::internal {

/// The field that holds a tensor's own values. Optimizer state has the optimizer's names.
inline constexpr const char* values_field = "values";

/// A run of one field of one tensor. Checkpoints are keyed by these, never by Server.
struct run_key {
  std::string tensor;
  std::string field;
  range elements;
};

/// Consecutive shards of one sparse table. Each is its rows and then its keys that wait for
/// admission, as records by ascending key.
struct table_record {
  std::string table;
  std::uint32_t dim = 0;
  /// The names of the optimizer's state.
  std::vector<std::string> state;
  std::uint32_t first_shard = 0;
  /// A count for each shard.
  std::vector<std::uint64_t> rows;
  std::vector<std::uint64_t> waiting;
  /// For each shard, how many pieces it has in row files. Empty if the records lie in this file.
  std::vector<std::uint32_t> pieces;
};

/// Records of one table shard in a row file: rows and then waiting keys, each by ascending key.
/// A shard's oldest piece is its *base*, and each later one is a *delta* of what had changed. The
/// newest record of a key counts.
struct table_piece {
  std::uint32_t shard = 0;
  std::uint64_t offset = 0;
  std::uint64_t rows = 0;
  std::uint64_t waiting = 0;
  std::uint64_t checksum = 0;
  /// The last update that the table had had.
  std::uint32_t update = 0;
  /// Its records below this have been evicted since. Eviction takes the oldest first, so no list of
  /// keys is needed.
  record_age kept_from;
};

struct table_pieces {
  std::string table;
  std::vector<table_piece> pieces;
};

/// A file of float32 runs and then of tables, one after another. Or else a *row file*, which holds
/// pieces of large tables, and which later checkpoints go on naming.
struct shard_record {
  std::string file;
  std::uint64_t checksum = 0;
  std::vector<run_key> runs;
  std::vector<table_record> tables;
  /// Of a row file: the pieces that this checkpoint still needs, the step of the checkpoint that
  /// wrote it, its size, and its time of modification then.
  std::vector<table_pieces> pieces;
  std::uint64_t step = 0;
  std::uint64_t bytes = 0;
  std::int64_t modified = 0;

  bool is_row_file() const { return !pieces.empty(); }

  /// Whether a Server that holds these shards of every table needs it for them.
  bool has_table_shards(range shards) const;
};

/// Adds one Server's row files to a checkpoint's files, and keeps the oldest first. After a change
/// in the count of Servers, several may name pieces of one file.
void add_row_files(std::vector<shard_record>& files, std::vector<shard_record> added);

/// Where in a job a checkpoint was taken.
struct job_position {
  /// How many steps are done.
  std::uint64_t step = 0;
  /// The optimizer's updates, with those of the runs that this one continues.
  std::uint64_t updates = 0;
  /// The next row to read.
  std::uint64_t epoch = 0;
  std::uint64_t row = 0;
  std::uint64_t train_nanoseconds = 0;
  /// With several worker groups: the step that each has reached, as in `batch_shares`.
  std::vector<std::uint64_t> group_steps;
  std::uint64_t alone_until = 0;
  best_so_far best;
  plateau_state plateau;

  /// The step whose model the job keeps if it ends here.
  std::uint64_t model_step() const {
    return best.exists && !best.last_step_is_better ? best.step : step;
  }
};

struct manifest {
  job_position where;
  job_identity identity;
  std::vector<shard_record> shards;
  /// How the job turns its files into sources, as JSON. It may be empty.
  std::string preprocessing;
  /// The job's `model` section, as a model file has it. Empty in format 1.
  std::string model;
  /// What decided the model's bits, and is no part of the identity. Empty in format 1.
  job_identity arithmetic;
};

/// Writes and syncs the manifest, which makes the shards in `folder` a checkpoint.
void write_manifest(const std::filesystem::path& folder, const manifest& content);

/// A checkpoint's files are missing, or are not what was written.
class damaged_checkpoint : public error {
 public:
  explicit damaged_checkpoint(const std::string& message) : error(error_kind::failure, message) {}
};

/// That of the checkpoint in `folder`. Throws `damaged_checkpoint`, or a plain error if the file
/// cannot be read, or a later version of Troupe wrote it.
manifest read_manifest(const std::filesystem::path& folder);

/// The text of `manifest.json`, and back. The second throws as `read_manifest` does, naming `file`.
std::string manifest_text(const manifest& content);
manifest parse_manifest(std::string_view text, const std::filesystem::path& file);

/// Maps a checkpoint's file, or a copy of it that is in memory up to the given size. A missing file
/// is damage. One that cannot be read is a plain error: the checkpoint may be perfectly good.
mapped_file map_checkpoint_file(const std::filesystem::path& file,
                                std::optional<std::size_t> copied_in_memory);

}  // namespace troupe::internal
