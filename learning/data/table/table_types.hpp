#pragma once

#include <filesystem>
#include <string_view>

#include "learning/data/columns/table_reader.hpp"

namespace troupe::internal {

/// How a file is read, or null for CSV. `given` is `data.format`, or empty if that is not said.
const table_type* table_type_of(const std::filesystem::path& file, std::string_view given);

}  // namespace troupe::internal
