#include "learning/data/features/short_ids.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "learning/base/vectorised.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t ids_at_once = 128;

/// XXH3-64 of 4 to 8 bytes, as its specification gives it. The library's function branches on the
/// length, so a loop over it cannot be vectorised. `ends` has the first four bytes above the last.
std::uint64_t short_xxh3(std::uint64_t ends, std::uint64_t size, std::uint64_t seed) {
  constexpr std::uint64_t secret = 0x1CAD'21F7'2C81'017C ^ 0xDB97'9083'E96D'D4DE;
  constexpr std::uint64_t factor = 0x9FB2'1C65'1E98'DF25;
  const std::uint64_t swapped = __builtin_bswap32(static_cast<std::uint32_t>(seed));
  std::uint64_t hash = ends ^ (secret - (seed ^ swapped << 32U));
  hash ^= (hash << 49U | hash >> 15U) ^ (hash << 24U | hash >> 40U);
  hash *= factor;
  hash ^= (hash >> 35U) + size;
  hash *= factor;
  return hash ^ hash >> 28U;
}

TROUPE_VECTORISED_WHOLE void hash_some_ids(std::span<const std::string_view> cells,
                                           std::uint64_t seed, std::uint64_t empty_key,
                                           std::uint64_t* keys) {
  // Any other length reads as zero bytes, which are not plain. So no branch depends on it.
  static constexpr std::array<char, 4> zeros{};
  std::array<std::uint64_t, ids_at_once> ends;
  std::array<std::int64_t, ids_at_once> sizes;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::size_t excess = cells[index].size() - 4;
    const std::uintptr_t if_short = 0 - static_cast<std::uintptr_t>(excess <= 4);
    const auto* const start = reinterpret_cast<const char*>(
        (reinterpret_cast<std::uintptr_t>(cells[index].data()) & if_short) |
        (reinterpret_cast<std::uintptr_t>(zeros.data()) & ~if_short));
    std::array<std::uint32_t, 2> halves{};
    std::memcpy(&halves[0], start + (excess & if_short), 4);
    std::memcpy(&halves[1], start, 4);
    ends[index] = halves[0] | std::uint64_t{halves[1]} << 32U;
    sizes[index] = std::ssize(cells[index]);
  }
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const auto first = static_cast<std::int64_t>(ends[index] >> 32U & 0xFFU);
    const bool may_be_word = (sizes[index] <= std::int64_t{longest_special_word}) & (first > '9');
    const bool is_plain = are_plain_bytes(ends[index]) & !may_be_word & (first != '[');
    const std::uint64_t key = short_xxh3(ends[index], sizes[index], seed);
    const std::uint64_t other = sizes[index] == 0 ? empty_key : not_hashed;
    keys[index] = is_plain ? key : other;
  }
}

}  // namespace

void hash_short_ids(std::span<const std::string_view> cells, std::uint64_t seed,
                    std::span<std::uint64_t> keys) {
  const std::uint64_t empty_key = hash_key("", seed);
  for (std::size_t first = 0; first < cells.size(); first += ids_at_once)
    hash_some_ids(cells.subspan(first, std::min(ids_at_once, cells.size() - first)), seed,
                  empty_key, &keys[first]);
}

}  // namespace troupe::internal
