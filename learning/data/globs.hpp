#pragma once

#include <filesystem>
#include <span>
#include <string_view>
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

/// The first file that `pattern` stands for, or else the pattern itself.
std::filesystem::path first_match(const std::filesystem::path& pattern, std::string_view key);

/// As `expand_globs`, for paths that a shell has expanded.
std::vector<std::filesystem::path> expand_folders(std::span<const std::filesystem::path> paths);

}  // namespace troupe::internal
