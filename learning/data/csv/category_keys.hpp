#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/csv/columns.hpp"
#include "learning/data/text/unicode.hpp"

namespace troupe::internal {

/// Turns the texts of categorical columns into keys.
class category_keys {
 public:
  category_keys() = default;

  category_keys(std::span<const column> categorical, reading_rules rules) {
    for (const column& each : categorical) {
      const std::string name =
          each.name.empty() ? std::to_string(seeds_.size()) : fold_name(each.name, rules);
      seeds_.push_back(XXH3_64bits(name.data(), name.size()));
    }
  }

  std::uint64_t key(std::size_t field, std::string_view text) const {
    return XXH3_64bits_withSeed(text.data(), text.size(), seeds_[field]);
  }

 private:
  std::vector<std::uint64_t> seeds_;
};

}  // namespace troupe::internal
