#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "learning/base/safetensors.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// Checks the `NAME.keys` and `NAME.values` that `file` holds for a table, and hashes them with
/// the name. None if it has neither. Errors are `bad_input`, and begin with `path`.
std::optional<std::uint64_t> check_and_hash_table(const safetensors_file& file,
                                                  const std::filesystem::path& path,
                                                  const std::string& name, std::uint32_t dim);

/// These shards of a table that has passed that check, with fresh optimizer state.
sparse_table table_from_tensors(const safetensors_file& file, table_settings settings,
                                range shards);

}  // namespace troupe::internal
