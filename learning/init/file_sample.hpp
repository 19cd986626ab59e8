#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "learning/init/reading_keys.hpp"
#include "learning/init/table_sample.hpp"

namespace troupe::internal {

inline constexpr std::uint64_t most_read_bytes = std::uint64_t{128} << 20U;

/// Samples the files of one table, in any format. Of a large table it reads only pieces, from all
/// over it. Each of `labels` is a column's name or its index. Refuses a table without rows.
table_sample sample_files(std::span<const std::filesystem::path> files,
                          std::span<const std::string> labels, const reading_keys& keys);

}  // namespace troupe::internal
