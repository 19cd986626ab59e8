#include "learning/data/file_sets.hpp"

#include <sys/stat.h>

#include <map>
#include <utility>

#include "config/paths.hpp"

namespace troupe::internal {
namespace {

namespace set_keys {
constexpr auto files =
    shared_as("files", list_option{"",
                                   "A file, a folder, a glob, or a list of them.",
                                   any_path,
                                   presence::required,
                                   {.or_single = true, .length = {.least = 1}}});
constexpr auto train =
    with_key("train", "The rows to train on: a file, a folder, a glob, or a list of them.", files);
constexpr auto validation =
    with_key("validation", "The rows for validation and early stopping.", files, optional_key);
constexpr auto test = with_key("test", "The rows to test on.", files, optional_key);
}  // namespace set_keys

/// What all names of one file have in common. Empty if there is no such file.
std::string identity_of_file(const std::filesystem::path& file) {
  if (is_s3(file))
    return file;
  struct stat status {};
  return ::stat(file.c_str(), &status) == 0 ? fmt::format("{} {}", status.st_dev, status.st_ino)
                                            : "";
}

/// Refuses a file that a pattern puts in two sets. A file that both name alike is taken as
/// intended.
class set_overlap_check {
 public:
  void add(std::string_view key, std::span<const named_path> files);

 private:
  /// By `identity_of_file`: the first set's key, and how it names the file.
  std::map<std::string, std::pair<std::string, named_path>> uses_;
};

void set_overlap_check::add(std::string_view key, std::span<const named_path> files) {
  for (const named_path& file : files) {
    const std::string identity = identity_of_file(file.path);
    if (identity.empty())
      continue;
    const auto& [first_key, first] = uses_.try_emplace(identity, key, file).first->second;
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

}  // namespace

constinit const option_group file_set_options{set_keys::train, set_keys::validation,
                                              set_keys::test};

std::vector<file_set> read_file_sets(section& options) {
  options.require(set_keys::train);
  std::vector<file_set> sets{{std::string(set_keys::train.key), &job_data::train},
                             {std::string(set_keys::validation.key), &job_data::validation},
                             {std::string(set_keys::test.key), &job_data::test}};
  std::erase_if(sets, [&](const file_set& set) { return !options.has(set.name); });
  for (file_set& set : sets) {
    set.patterns = options.files(set.name);
    if (set.patterns.empty())
      throw options.refuse(set.name, "the list is empty; name at least one file");
  }
  return sets;
}

void find_files(std::vector<file_set>& sets, const lineage& origin, job_data& data) {
  set_overlap_check overlaps;
  for (file_set& set : sets) {
    set.files = expand_globs(set.patterns, set.key(), origin.request().frozen_globs, data);
    if (!origin.format_1_run())
      overlaps.add(set.key(), set.files);
  }
}

}  // namespace troupe::internal
