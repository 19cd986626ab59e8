#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/store/object_store.hpp"

namespace troupe::internal {

/// A file, and the path in the job that stands for it.
struct named_path {
  std::filesystem::path path;
  std::filesystem::path pattern;
  /// What the listing said of a file in S3, which spares a request for each.
  std::optional<object_info> listed = {};
};

/// The files that `patterns` stand for, pattern by pattern, each one's sorted bytewise. A part of a
/// path that exists as it is written is no pattern. A folder stands for the files in it. Names that
/// begin with `_` or `.` are passed over. Adds to the `globs` and `notes` of `data`. Errors begin
/// with `key`.
std::vector<named_path> expand_globs(std::span<const std::filesystem::path> patterns,
                                     std::string_view key, const glob_matches& frozen,
                                     job_data& data);

/// The same for one name, folder or glob in S3. It may give none.
std::vector<named_path> objects_matching(const std::filesystem::path& pattern);

/// The first file that `pattern` stands for, or else the pattern itself.
std::filesystem::path first_match(const std::filesystem::path& pattern, std::string_view key);

/// As `expand_globs`, for paths that a shell has expanded. No shell expands a glob in S3.
std::vector<std::filesystem::path> expand_folders(std::span<const std::filesystem::path> paths);

}  // namespace troupe::internal
