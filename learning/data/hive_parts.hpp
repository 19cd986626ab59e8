#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace troupe::internal {

/// The name and value of each folder such as `day=2024-01-01` above `file`, the innermost last.
/// Spark and Hive write such a column there, and not in the file. A null value is the empty text.
std::vector<std::pair<std::string, std::string>> hive_parts(const std::filesystem::path& file);

}  // namespace troupe::internal
