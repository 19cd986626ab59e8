#pragma once

#include <filesystem>
#include <string_view>

#include "config/json_text.hpp"

namespace troupe::internal {

/// Applies `dotted.key=VALUE` to a job, which must be an object. `layers.1` and `layers[1]` both
/// index a list, and the index just past its end appends. VALUE is JSON or else a string, and
/// `null` removes the key. Paths in VALUE start from the working directory.
void apply_setting(json_document& job, std::string_view setting);

/// Replaces a job's `cluster` by the object in `file`, which may be wrapped as `{"cluster": ...}`.
/// Paths in it start from the file's folder.
void replace_cluster(json_document& job, const std::filesystem::path& file);

}  // namespace troupe::internal
