#pragma once

#include <filesystem>
#include <string_view>

namespace troupe::internal {

/// Whether the name ends in one of `suffixes`, such as `.jsonl .ndjson`. Case does not matter, and
/// nor do further suffixes of compression.
bool has_suffix(const std::filesystem::path& file, std::string_view suffixes);

}  // namespace troupe::internal
