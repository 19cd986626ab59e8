#pragma once

#include <map>
#include <string>

#include "library/serving/requests/served_model.hpp"

namespace troupe::internal {

/// What the file system says of everything that a served model is loaded from. Comparing these
/// works on network file systems and through links that are swapped, where notifications do not.
struct model_stamp {
  /// By path: which file it is, its size and its times, or its version in S3. Those that are absent
  /// are left out.
  using file_versions = std::map<std::string, std::string>;

  explicit model_stamp(const serving_options& options);

  bool operator==(const model_stamp&) const = default;

  /// Those that someone may be writing into.
  file_versions files;
  /// Those of a run's newest checkpoint, which appears whole.
  file_versions checkpoint;
};

}  // namespace troupe::internal
