#pragma once

#include <filesystem>
#include <string_view>

namespace troupe::internal {

/// Replaces each `${NAME}` in `text` by that environment variable, and starts a relative result
/// from `folder`. Touches no file. Errors begin with `setting`.
std::filesystem::path resolve_path(std::string_view text, const std::filesystem::path& folder,
                                   std::string_view setting);

}  // namespace troupe::internal
