#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::internal {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// The character that begins a text, or else its first byte and a code of -1.
struct utf8_character {
  explicit utf8_character(std::string_view rest);

  std::int32_t code = -1;
  std::string_view text;
};

/// Whether it has no zero byte, and none beyond ASCII.
bool is_ascii(std::string_view text);

/// How many bytes at the front of `text` are whole characters of UTF-8, other than zero.
std::size_t count_character_bytes(std::string_view text);

inline bool is_utf8(std::string_view text) {
  return count_character_bytes(text) == text.size();
}

/// Unicode's normal form C, in which an accent is composed with its letter.
std::string composed(std::string_view text);

/// Case-folded and composed, for comparing texts whatever their case.
std::string case_folded(std::string_view text);

enum class letter_case : std::uint8_t { lower, upper, first_upper, each_word };

std::string in_case(std::string_view text, letter_case wanted);

/// As `trim`, without its short cut for a text that has nothing to trim.
std::string_view trim_slowly(std::string_view text);

/// `text` without the spaces, tabs, line ends and no-break spaces at its ends.
inline std::string_view trim(std::string_view text) {
  const auto is_plain = [](char byte) { return static_cast<signed char>(byte) > ' '; };
  return text.empty() || (is_plain(text.front()) && is_plain(text.back())) ? text
                                                                           : trim_slowly(text);
}

/// Replaces each CRLF and each lone CR by LF.
std::string unify_line_ends(std::string_view text);

}  // namespace troupe::internal
