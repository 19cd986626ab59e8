#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace troupe::internal {

/// What `hash_short_ids` gives a cell that it leaves to the caller. A key may be this by chance,
/// and is then only computed twice.
inline constexpr std::uint64_t not_hashed = 0;

/// Gives the `hash_key` of each empty cell, and of each of 4 to 8 bytes that no rule could respell
/// and that spells no list, several at a time with vector instructions. The job must have no
/// `data.missing`.
void hash_short_ids(std::span<const std::string_view> cells, std::uint64_t seed,
                    std::span<std::uint64_t> keys);

}  // namespace troupe::internal
