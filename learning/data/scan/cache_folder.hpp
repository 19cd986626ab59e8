#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/option.hpp"
#include "learning/base/file_io.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

extern const size_option cache_option;

/// An open file to which several threads may add.
class growing_file {
 public:
  explicit growing_file(file_descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  const file_descriptor& descriptor() const { return descriptor_; }

  /// Writes both parts next to each other, and gives their offset. If it gives none, `errno` says
  /// why.
  std::optional<std::uint64_t> add(std::span<const std::byte> first,
                                   std::span<const std::byte> second = {});

 private:
  file_descriptor descriptor_;
  std::atomic<std::uint64_t> size_ = 0;
};

/// The folder `cache` of a run, as one process sees it. Any number of threads may use it.
///
/// Data is parsed before the run's folder is locked, and by several nodes at once. So every file
/// gets a name of its own and is never replaced, and a process takes back what it has written
/// unless the job that holds the lock has said, by `keep`, that it needs it. Files that Troupe did
/// not name are never touched.
class cache_folder {
 public:
  /// Reads `data.cache`. With no run, all rows go to an unnamed temporary file.
  cache_folder(section& data, parsing_share share);
  cache_folder(const cache_folder&) = delete;
  cache_folder& operator=(const cache_folder&) = delete;
  ~cache_folder() { release(); }

  const parsing_share& share() const { return share_; }

  /// `data.cache`, or 0 if the job leaves it out.
  std::uint64_t given_limit() const { return given_limit_; }

  /// The finished files of a piece, as of the last look at the folder.
  std::vector<std::filesystem::path> files_of(std::uint64_t key) const;

  void look();

  /// Looks, unless that would take over a tenth of the time, as it may with thousands of pieces.
  void look_if_due();

  /// A file that is being written.
  struct draft {
    /// Null if none could be made, for which `cause` is the `errno`.
    std::shared_ptr<growing_file> file;
    /// Empty for the temporary file, which all such drafts share.
    std::filesystem::path path;
    int cause = 0;
  };

  draft begin_piece(std::uint64_t key);

  /// Shows a draft to other processes, and gives its new path. Empty if that failed.
  std::filesystem::path publish(const draft& written);

  /// Counts bytes that are about to be written, unless they would pass the bound. Nodes that parse
  /// side by side see late what the others write, so for `is_optional` bytes each keeps to a share.
  bool reserve(std::uint64_t bytes, bool is_optional, std::size_t parsing_nodes);

  /// Counts the bytes of a piece that was found, or with a minus those of one that is given up.
  void count(std::int64_t bytes);

  /// The refusal of rows that can only be read from here. `cause` is an `errno`, or 0 at the bound.
  error no_room(const std::filesystem::path& input, const draft& tried, int cause) const;

  /// Notes that this job reads a file, in place of `earlier` if that is not empty.
  void use(const std::filesystem::path& file, const std::filesystem::path& earlier = {});

  /// A file in which a node shows that it is parsing, and the folder for it.
  std::filesystem::path progress_file(std::uint32_t node) const;
  void make_folder();

  /// From now on, a folder that someone has removed is not made again.
  void end_scan() { is_scanning_ = false; }

  /// For the process that holds the run's lock, once the job is accepted: leaves this job's pieces
  /// to later starts, and deletes those that no node of it reads.
  void keep();

  /// Deletes what this process has written and nobody keeps, and then the folders that were made
  /// for the cache, if nothing else is in them.
  void release();

 private:
  const parsing_share share_;
  /// Empty if there is no run.
  const std::filesystem::path folder_;
  const std::uint64_t given_limit_;
  /// Of the pieces that this job reads, and of those among them that this process writes.
  std::uint64_t limit_ = 0;
  std::uint64_t writing_limit_ = UINT64_MAX;
  const pid_t owner_;
  std::atomic<bool> is_scanning_ = true;
  std::atomic<bool> has_made_folder_ = false;

  mutable std::mutex mutex_;
  std::multimap<std::string, std::filesystem::path> listed_;
  std::chrono::steady_clock::time_point next_look_;
  std::set<std::filesystem::path> written_;
  std::set<std::filesystem::path> used_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::shared_ptr<growing_file> temporary_;
  pid_t temporary_owner_ = 0;
};

/// Deletes the cache of a run that no longer needs it.
void remove_cache(const std::filesystem::path& run);

}  // namespace troupe::internal
