#include "learning/data/text/globs.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <string>
#include <system_error>
#include <utility>

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

bool has_wildcards(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos;
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// Spark and Hadoop give such names to their markers, checksums and unfinished parts.
bool is_hidden(const fs::path& name) {
  return name.native().starts_with('_') || name.native().starts_with('.');
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

void add_matches(const fs::path& folder, const fs::path& part, std::string_view key,
                 std::vector<std::string>& out) {
  if (is_there(folder / part)) {
    out.push_back(folder / part);
    return;
  }
  std::error_code problem;
  if (!has_wildcards(part) || !fs::is_directory(folder, problem))
    return;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    const fs::path name = entry->path().filename();
    if ((!is_hidden(name) || is_hidden(part)) && ::fnmatch(part.c_str(), name.c_str(), 0) == 0)
      out.push_back(entry->path());
  }
  if (problem)
    throw bad_input("{}: {}: cannot list it: {}", key, folder.string(), problem.message());
}

/// Adds `path` or, if it is a folder, the files at any depth in it. A link may lead to a folder
/// that is among those `visited`.
void add_files(const std::string& path, std::string_view key, std::set<fs::path>& visited,
               std::vector<std::string>& out) {
  if (!is_folder(path)) {
    out.push_back(path);
    return;
  }
  if (!visited.insert(fs::canonical(path)).second)
    return;
  std::vector<std::string> entries;
  add_matches(path, "*", key, entries);
  std::ranges::sort(entries);
  for (const std::string& entry : entries)
    add_files(entry, key, visited, out);
}

std::vector<std::string> matches_of(const fs::path& pattern, std::string_view key) {
  std::vector<std::string> found{pattern.root_path()};
  for (const fs::path& part : pattern.relative_path()) {
    for (const std::string& folder : std::exchange(found, {}))
      add_matches(folder, part, key, found);
  }
  std::ranges::sort(found);
  std::vector<std::string> files;
  std::set<fs::path> visited;
  for (const std::string& path : found)
    add_files(path, key, visited, files);
  return files;
}

}  // namespace

std::vector<fs::path> expand_folders(std::span<const fs::path> paths) {
  std::vector<std::string> files;
  for (const fs::path& path : paths) {
    const std::size_t before = files.size();
    std::set<fs::path> visited;
    add_files(path, "FILE", visited, files);
    if (files.size() == before)
      throw bad_input("{}: the folder holds no data file", path.string());
  }
  return {files.begin(), files.end()};
}

std::vector<named_path> expand_globs(std::span<const fs::path> patterns, std::string_view key,
                                     const glob_matches& frozen, job_data& data) {
  std::vector<named_path> files;
  for (const fs::path& pattern : patterns) {
    if (!is_folder(pattern) && (!has_wildcards(pattern) || is_there(pattern))) {
      files.push_back({pattern, pattern});
      continue;
    }
    std::vector<std::string> matches = matches_of(pattern, key);
    if (const auto kept = frozen.find(pattern); kept != frozen.end() && kept->second != matches) {
      data.notes.push_back(fmt::format(
          "{}: {} now matches other files ({}); the run keeps the {} that it started with", key,
          pattern.string(), matches.size(), kept->second.size()));
      matches = kept->second;
    }
    if (matches.empty())
      throw bad_input("{}: no file matches {}; check the pattern", key, pattern.string());
    for (const std::string& match : matches)
      files.push_back({match, pattern});
    data.globs[pattern] = std::move(matches);
  }
  return files;
}

void set_overlap_check::add(std::string_view key, std::span<const named_path> files) {
  for (const named_path& file : files) {
    struct stat status {};
    if (::stat(file.path.c_str(), &status) != 0)
      continue;
    const auto& [first_key, first] =
        uses_.try_emplace({status.st_dev, status.st_ino}, key, file).first->second;
    const bool are_outright = first.path == first.pattern && file.path == file.pattern;
    if (first_key == key || are_outright || first.pattern == file.pattern)
      continue;
    const bool is_firsts_fault = first.path != first.pattern;
    throw bad_input(
        "{}: {} also matches {}, which is in {}; narrow the pattern, or move that file away",
        is_firsts_fault ? first_key : key, (is_firsts_fault ? first : file).pattern.string(),
        file.path.string(), is_firsts_fault ? key : first_key);
  }
}

}  // namespace troupe::internal
