#pragma once

#include <filesystem>
#include <string>

namespace troupe::internal {

/// Which run a folder holds, and how far it has come. Empty for any other kind of model.
struct followed_run {
  followed_run() = default;
  explicit followed_run(const std::filesystem::path& model);

  /// Whether this one has taken the other's place in its folder, and has yet to finish.
  bool starts_over(const followed_run& earlier) const {
    return !id.empty() && folder == earlier.folder && id != earlier.id && !is_finished;
  }

  /// With all links resolved.
  std::filesystem::path folder;
  std::string id;
  bool is_finished = false;
};

}  // namespace troupe::internal
