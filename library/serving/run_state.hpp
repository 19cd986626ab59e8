#pragma once

#include <filesystem>
#include <string>

namespace troupe::internal {

/// Which run a folder holds, and how far it has come. Empty for any other kind of model.
struct run_state {
  run_state() = default;
  explicit run_state(const std::filesystem::path& model);

  /// Whether this one has taken the other's place in its folder, and has yet to finish.
  bool starts_over(const run_state& earlier) const {
    return !id.empty() && folder == earlier.folder && id != earlier.id && !is_finished;
  }

  /// With all links resolved.
  std::filesystem::path folder;
  std::string id;
  bool is_finished = false;
};

}  // namespace troupe::internal
