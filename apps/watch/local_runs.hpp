#pragma once

#include <filesystem>
#include <vector>

namespace troupe::internal {

/// A process of `troupe run` on this machine. Until it has scanned its data, a job leaves no other
/// trace, not even its folder.
struct local_run {
  int process = 0;
  /// Its `--out`, as an absolute path without links.
  std::filesystem::path out;
  std::filesystem::file_time_type started;
};

/// Those that this user may see.
std::vector<local_run> find_local_runs();

/// Equal for all spellings of one folder, which need not exist.
std::filesystem::path plain_path(const std::filesystem::path& folder);

}  // namespace troupe::internal
