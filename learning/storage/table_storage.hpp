#pragma once

#include <string>

#include "learning/storage/checkpoint.hpp"
#include "learning/tables/sparse_table.hpp"

namespace troupe::internal {

/// Throws `bad_input` unless `saved` holds this table, with the same dim and optimizer state.
/// Admission and eviction may differ.
void require_loadable(const checkpoint& saved, const table_settings& settings);

/// These shards of a table, with each row's state and counters, whichever Servers wrote them. It
/// reads no piece of any other shard, and checks those that it reads.
sparse_table load_table(const checkpoint& saved, table_settings settings, range shards);

/// As above, from a table that may have had another name, and has passed `require_loadable`.
sparse_table load_table(const checkpoint& saved, const std::string& name, table_settings settings,
                        range shards);

}  // namespace troupe::internal
