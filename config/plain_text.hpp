#pragma once

#include <string>
#include <string_view>

namespace troupe::internal {

inline constexpr char32_t no_character = 0xFFFFFFFF;

/// Removes the first character of `text`, which must not be empty. Where that is not UTF-8, it
/// removes one byte and returns `no_character`.
char32_t take_character(std::string_view& text);

/// `text` with `?` for all that could steer a terminal: control characters, those that break or
/// reverse a line, and bytes that are not UTF-8.
std::string plain_text(std::string_view text, bool keeps_newlines = false);

}  // namespace troupe::internal
