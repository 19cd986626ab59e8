#pragma once

#include <filesystem>

#include "apps/watch/job_status.hpp"

namespace troupe::internal {

/// Writes nothing and takes no lock. Throws `bad_input` if `folder` is no run's.
job_status read_folder_status(const std::filesystem::path& folder);

}  // namespace troupe::internal
