#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "learning/base/file_io.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/run_label.hpp"

namespace troupe::internal {

/// Whether a live job holds the run. In an object store, that may take `failure_timeout` to tell.
bool is_in_use(const run_place& run);

/// Whether a start with `--fresh` was killed before its first checkpoint, so that the run which it
/// was to replace still counts, and is still set aside.
bool was_left_half_replaced(const run_place& run);

/// If so, puts that run back.
void undo_half_replacement(const run_place& run);

/// Readies a folder for nodes that take only shares in it. It refuses one with foreign files.
void make_shared_run_folder(const std::filesystem::path& folder);

/// Exclusive use of a run's folder. It lasts until this process, and those forked from it, end or
/// drop it.
class run_lock {
 public:
  /// Makes the folder if need be. One that a live job uses is refused, and left untouched.
  /// A restarted Tracker passes `members_may_wait`, since those that hold it are its own.
  explicit run_lock(std::filesystem::path folder, bool members_may_wait = false);
  run_lock(run_lock&&) = default;
  run_lock& operator=(run_lock&&) = default;

  /// Puts back the run that `label` set aside, unless that has been discarded.
  ~run_lock();

  /// Makes the folder this job's. If it holds another, it is refused and left untouched, unless
  /// `fresh`, which sets any earlier run aside.
  void label(const job_identity& identity, bool fresh, const glob_matches& globs = {},
             const std::string& preprocessing = {}, const std::optional<run_origin>& origin = {});

 private:
  std::filesystem::path folder_;
  file_descriptor lock_;
  /// The kind of the new run, if it replaces another.
  std::optional<run_kind> replacing_;
};

/// A node's share in a run's folder, which keeps the folder in use while the Tracker is away.
class folder_membership {
 public:
  /// Takes its share at once, if the folder already holds a run.
  explicit folder_membership(std::filesystem::path folder);

  /// The id that another machine may just have written there, or empty if this one sees none.
  std::string read_id();

 private:
  void take_share();

  std::filesystem::path folder_;
  file_descriptor lock_;
};

}  // namespace troupe::internal
