#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "learning/storage/checkpoint.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {

inline constexpr std::size_t checkpoints_kept = 3;

using warning_sink = std::function<void(const std::string&)>;

/// The folder of a live run has gone, which explains whatever else fails from then on.
class deleted_run : public error {
 public:
  explicit deleted_run(const std::filesystem::path& run);
};

/// Makes the folder in which a generation gathers a checkpoint's shards. Fails if a later
/// generation has begun.
std::filesystem::path stage_checkpoint(const std::filesystem::path& run, std::uint64_t generation,
                                       std::uint64_t step);

/// The Tracker's access to a run's folder.
///
/// Each generation claims its number by an exclusive mkdir and stages all its writes in that
/// folder. Its successor moves the folder away before reading anything, so a process that wakes
/// from a freeze finds nothing left to commit.
class checkpoint_store {
 public:
  checkpoint_store(std::filesystem::path run, warning_sink warn);

  /// Fences all earlier generations. Fails if another Tracker has begun one since ours.
  void begin_generation();

  /// Records that the generation ended on purpose, so that the next one is no recovery.
  void close_generation() const;

  /// 0 before the first.
  std::uint64_t generation() const { return generation_; }

  /// How many generations of this run were cut off by a failure.
  std::uint64_t recoveries() const { return recoveries_; }

  /// Whether this run has had a generation before this one.
  bool is_restart() const { return is_restart_; }

  /// Whether a failure cut that one off.
  bool is_recovery() const { return is_recovery_; }

  /// Whether no later generation has begun, and the folder is still there.
  bool is_current() const;
  void require_current() const;

  /// The newest checkpoint that is whole; none if none was ever committed. Newer, damaged ones are
  /// set aside with a warning. If all are damaged or gone it fails, and changes nothing.
  std::optional<checkpoint> newest_whole() const;

  /// Commits the staged shards, then removes all but the last few checkpoints and those `spared`.
  /// The first commit also deletes the run that `--fresh` has set aside.
  void commit(const manifest& content, std::span<const std::uint64_t> spared = {}) const;

  /// Replaces a file of the run in one step with what `write` puts at the path it is given.
  void publish(std::string_view name,
               const std::function<void(const std::filesystem::path&)>& write) const;
  void publish(std::string_view name, std::string_view text) const;

  /// Removes a file of the run, if it is there.
  void withdraw(std::string_view name) const;

  /// Frees the space that uncommitted writes take.
  void discard_staged() const;

 private:
  std::filesystem::path own_folder() const;

  /// Moves an entry into this generation's folder: in one step, and only if it is still current.
  std::filesystem::path take_away(const std::filesystem::path& entry) const;
  void discard(const std::filesystem::path& entry) const;
  void prune(std::uint64_t newest, std::span<const std::uint64_t> spared) const;

  std::filesystem::path run_;
  warning_sink warn_;
  std::uint64_t generation_ = 0;
  /// Its folder, held open so that no other can get the same inode.
  file_descriptor claim_;
  std::uint64_t recoveries_ = 0;
  bool is_restart_ = false;
  bool is_recovery_ = false;
};

}  // namespace troupe::internal
