#pragma once

// Where a category becomes a key, for training and scoring alike:
//
//     key = XXH3-64(the cell's text, seed = XXH3-64(the field's name))
//
// Every stored model depends on this. `cell_rules::respell` gives the text that is hashed, and
// `fold_name` the name. The features of LIBSVM and libffm are not hashed: their indices are keys.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/batch.hpp"

namespace troupe::internal {

/// Turns the texts of categorical fields into keys.
class key_hasher {
 public:
  key_hasher() = default;
  explicit key_hasher(std::span<const std::string> field_names);

  std::uint64_t key(std::size_t field, std::string_view text) const;

  /// Appends the keys of a row that has one text for each field.
  void append_keys(std::span<const std::string_view> texts, std::vector<key_entry>& out) const;

 private:
  std::vector<std::uint64_t> seeds_;
};

}  // namespace troupe::internal
