#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "learning/base/random.hpp"

namespace troupe::internal {

/// `content` after one to three random flips, replacements, insertions, removals or cuts.
inline std::string damaged(std::string content, std::uint64_t seed) {
  // These turn one valid JSON document into another more often than random bytes do.
  constexpr std::string_view likely = "0123456789-.e[]{},:\"";
  const random_stream random(seed, "damage");
  std::uint64_t draws = 0;
  const auto below = [&](std::uint64_t limit) { return random.below(draws++, limit); };
  for (std::uint64_t left = 1 + below(3); left > 0 && !content.empty(); --left) {
    const std::size_t place = below(content.size());
    const std::uint64_t kind = below(12);
    if (kind < 3)
      content[place] = static_cast<char>(content[place] ^ (1 << below(8)));
    else if (kind < 6)
      content[place] = static_cast<char>(below(256));
    else if (kind < 9)
      content[place] = likely[below(likely.size())];
    else if (kind == 9)
      content.insert(place, 1, static_cast<char>(below(256)));
    else if (kind == 10)
      content.erase(place, 1);
    else
      content.resize(place);
  }
  return content;
}

}  // namespace troupe::internal
