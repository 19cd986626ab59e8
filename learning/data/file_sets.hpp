#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/globs.hpp"
#include "learning/data/lineage.hpp"

namespace troupe::internal {

/// `train`, `validation` and `test`, for a format whose sets are lists of files.
extern const option_group file_set_options;

/// The files of one set.
struct file_set {
  std::string key() const { return "data." + name; }

  std::string name;
  std::shared_ptr<const dataset> job_data::*target;
  std::vector<std::filesystem::path> patterns;
  /// Empty until `find_files`.
  std::vector<named_path> files;
};

/// Calls `read`, and puts the set's key before the message of an error that has none.
template <class Read>
void under_set_key(const file_set& set, Read read) {
  try {
    read();
  } catch (const error& cause) {
    if (std::string_view(cause.what()).starts_with("data."))
      throw;
    throw error(cause.kind(), fmt::format("{}: {}", set.key(), cause.what()));
  }
}

/// The sets that a `data` section names, the training set first. It touches no file.
std::vector<file_set> read_file_sets(section& options);

/// Expands the patterns, and refuses a file that one of them puts in two sets. Adds to the `globs`
/// and `notes` of `data`.
void find_files(std::vector<file_set>& sets, const lineage& origin, job_data& data);

}  // namespace troupe::internal
