#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// A file, and the path in the job that stands for it.
struct named_path {
  std::filesystem::path path;
  std::filesystem::path pattern;
};

/// The files that `patterns` stand for, pattern by pattern, each one's sorted bytewise. A part of a
/// path that exists as it is written is no pattern. A folder stands for the files in it. Names that
/// begin with `_` or `.` are passed over. Adds to the `globs` and `notes` of `data`. Errors begin
/// with `key`.
std::vector<named_path> expand_globs(std::span<const std::filesystem::path> patterns,
                                     std::string_view key, const glob_matches& frozen,
                                     job_data& data);

/// As `expand_globs`, for paths that a shell has expanded.
std::vector<std::filesystem::path> expand_folders(std::span<const std::filesystem::path> paths);

/// Refuses a file that a pattern puts in two sets. Naming it alike for both is meant.
class set_overlap_check {
 public:
  void add(std::string_view key, std::span<const named_path> files);

 private:
  /// By device and inode: the first set's key, and how it names the file.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::pair<std::string, named_path>> uses_;
};

}  // namespace troupe::internal
