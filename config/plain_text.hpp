#pragma once

#include <array>
#include <string>
#include <string_view>

namespace troupe::internal {

inline constexpr char32_t no_character = 0xFFFFFFFF;

/// Removes the first character of `text`, which must not be empty. Where that is not UTF-8, it
/// removes one byte and returns `no_character`.
inline char32_t take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (first < 0x80)
    return first;
  const std::size_t more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : 1;
  if (first < 0xC0 || first > 0xF4 || text.size() < more)
    return no_character;
  char32_t code = first & (0x3FU >> more);
  for (const char byte : text.substr(0, more)) {
    if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80)
      return no_character;
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  if (code < least.at(more - 1) || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
    return no_character;
  text.remove_prefix(more);
  return code;
}

/// `text` with `?` for all that could steer a terminal: control characters, those that break or
/// reverse a line, and bytes that are not UTF-8.
inline std::string plain_text(std::string_view text, bool keeps_newlines = false) {
  std::string plain;
  while (!text.empty()) {
    const char* const start = text.data();
    const char32_t code = take_character(text);
    const bool steers = code < ' ' || (code >= 0x7F && code <= 0x9F) ||
                        (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (code == no_character || (steers && !(keeps_newlines && code == '\n')))
      plain += '?';
    else
      plain.append(start, text.data());
  }
  return plain;
}

}  // namespace troupe::internal
