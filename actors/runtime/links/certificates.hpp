#pragma once

#include <filesystem>

namespace troupe::internal {

/// Makes a new private authority, and one certificate and key that all nodes of a cluster use. The
/// authority's own key is never stored, so nobody can issue another. Replaces no file.
void make_certificates(const std::filesystem::path& folder, int valid_days);

}  // namespace troupe::internal
