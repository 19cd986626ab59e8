#pragma once

// A table in memory reaches the processes that train on it as a file of its typed columns:
//
//     mark, and for each row group a part for each column that has a meaning,
//     a part with the schema, the u64 offset of that part
//
// A part is a u32 size, the u64 XXH3 of its bytes, and those bytes, which are as in the frames of
// `arrow_protocol`.

#include <filesystem>
#include <functional>

#include "learning/data/arrow/imported_table.hpp"

namespace troupe::internal {

/// Such a file is known by its name alone, whatever `data.format` says.
bool is_stored_table(const std::filesystem::path& file);

/// The file appears whole or not at all. `between_groups` may throw to give up.
void store_table(const imported_table& table, const std::filesystem::path& file,
                 const std::function<void()>& between_groups);

table_type stored_table_type();

}  // namespace troupe::internal
