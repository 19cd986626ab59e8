#pragma once

#include <filesystem>

#include "apps/watch/sighting.hpp"

namespace troupe::internal {

/// Writes nothing and takes no lock. Throws `bad_input` if `folder` is no run's.
sighting look_at_folder(const std::filesystem::path& folder);

}  // namespace troupe::internal
