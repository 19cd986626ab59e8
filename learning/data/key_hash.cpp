#include "learning/data/key_hash.hpp"

// Cells are short, so a call would cost as much as the hash. Inlined, it gives the same values.
// Where this folder compiles as one unit, later sources get the inlined functions too. So none of
// them may share an `XXH3_state_t` with another folder, since the macro renames that type.
#define XXH_INLINE_ALL
#include <xxhash.h>
#undef XXH_INLINE_ALL

namespace troupe::internal {
namespace {

std::uint64_t hash_key(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

key_hasher::key_hasher(std::span<const std::string> field_names) {
  for (const std::string& name : field_names)
    seeds_.push_back(XXH3_64bits(name.data(), name.size()));
}

std::uint64_t key_hasher::key(std::size_t field, std::string_view text) const {
  return hash_key(text, seeds_[field]);
}

[[gnu::flatten]] void key_hasher::append_keys(std::span<const std::string_view> texts,
                                              std::vector<key_entry>& out) const {
  for (std::uint32_t field = 0; field < texts.size(); ++field)
    out.push_back({hash_key(texts[field], seeds_[field]), 1, field});
}

}  // namespace troupe::internal
