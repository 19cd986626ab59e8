#include "learning/data/text/globs.hpp"

#include <fnmatch.h>

#include <algorithm>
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
    if (::fnmatch(part.c_str(), entry->path().filename().c_str(), FNM_PERIOD) == 0)
      out.push_back(entry->path());
  }
  if (problem)
    throw bad_input("{}: {}: cannot list it: {}", key, folder.string(), problem.message());
}

std::vector<std::string> matches_of(const fs::path& pattern, std::string_view key) {
  std::vector<std::string> found{pattern.root_path()};
  for (const fs::path& part : pattern.relative_path()) {
    for (const std::string& folder : std::exchange(found, {}))
      add_matches(folder, part, key, found);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<fs::path> expand_globs(std::span<const fs::path> patterns, std::string_view key,
                                   const glob_matches& frozen, job_data& data) {
  std::vector<fs::path> files;
  for (const fs::path& pattern : patterns) {
    if (!has_wildcards(pattern) || is_there(pattern)) {
      files.push_back(pattern);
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
    files.insert(files.end(), matches.begin(), matches.end());
    data.globs[pattern] = std::move(matches);
  }
  return files;
}

}  // namespace troupe::internal
