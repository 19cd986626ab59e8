#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::internal {

enum class list_status : std::uint8_t {
  separated,  ///< Such as `a|b`.
  bracketed,  ///< As Python, NumPy, Spark or SQL write it: `['a', 'b']`, `[1 2]`, `{a,b}`.
  too_long,
  nested,
  abridged,  ///< NumPy has put `...` for some of its values.
  unclosed,
  needs_separator,
};

/// Cuts a trimmed text into `items`, which point into it or into `unescaped`. The separator ` `
/// stands for any run of white space. Without one, `|` separates any items, and a comma, a
/// semicolon or spaces separate numbers. It stops soon after `most_list_values` items.
list_status split_list(std::string_view text, std::string_view separator,
                       std::vector<std::string_view>& items, std::deque<std::string>& unescaped);

/// Whether a trimmed text is such as `['a']` or `[1, 2]`, and not such as `[deleted]`.
bool is_plainly_list(std::string_view text);

}  // namespace troupe::internal
