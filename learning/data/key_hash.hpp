#pragma once

// Where a category becomes a key, for training and scoring alike:
//
//     key = XXH3-64(the cell's text, seed = XXH3-64(the feature's name))
//
// Every stored model depends on this. `cell_rules::respell` gives the text that is hashed, and
// `fold_name` the name. The features of LIBSVM and libffm are not hashed: their indices are keys.

#include <cstdint>
#include <span>
#include <string_view>

namespace troupe::internal {

std::uint64_t key_seed(std::string_view name);

std::uint64_t hash_key(std::string_view text, std::uint64_t seed);

/// The same of the words' bytes, little-endian.
inline std::uint64_t hash_words(std::span<const std::uint64_t> words, std::uint64_t seed) {
  return hash_key({reinterpret_cast<const char*>(words.data()), words.size_bytes()}, seed);
}

}  // namespace troupe::internal
