#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "learning/storage/checkpoint.hpp"

namespace troupe::internal {

/// Takes a run of a table's rows. `first` counts the rows that have lesser keys.
using row_sink = std::function<void(std::size_t first, std::span<const std::uint64_t> keys,
                                    std::span<const float> values)>;

/// Gives `take` every row of a table once, in runs of ascending keys, by merging its sorted shards
/// in bounded memory. Each of `threads` threads merges one interval of keys, and calls `take`.
void export_rows(const checkpoint& saved, const std::string& table, std::size_t threads,
                 const row_sink& take);

/// How many threads are worth starting for a table of so many rows.
std::size_t export_threads(std::uint64_t rows);

}  // namespace troupe::internal
