#include "learning/data/key_hash.hpp"

// Cells are short, so a call into the library would cost as much as the hash.
// Inlined, it gives the same values.
// Where this folder compiles as one unit, later sources get the inlined functions too. So none of
// them may share an `XXH3_state_t` with another folder, since the macro renames that type.
#define XXH_INLINE_ALL
#include <xxhash.h>
#undef XXH_INLINE_ALL

namespace troupe::internal {

std::uint64_t key_seed(std::string_view name) {
  return XXH3_64bits(name.data(), name.size());
}

std::uint64_t hash_key(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace troupe::internal
