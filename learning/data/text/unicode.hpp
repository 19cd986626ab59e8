#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_ascii(std::string_view text);

/// How many bytes at the front of `text` are whole characters of UTF-8, other than zero.
std::size_t count_character_bytes(std::string_view text);

inline bool is_utf8(std::string_view text) {
  return count_character_bytes(text) == text.size();
}

/// Unicode's normal form C, in which an accent is composed with its letter.
std::string composed(std::string_view text);

enum class letter_case : std::uint8_t { lower, upper, first_upper, each_word };

std::string in_case(std::string_view text, letter_case wanted);

/// `text` without the spaces, tabs, line ends and no-break spaces at its ends.
std::string_view trim_slowly(std::string_view text);

inline std::string_view trim(std::string_view text) {
  const auto is_plain = [](char byte) { return static_cast<signed char>(byte) > ' '; };
  return text.empty() || (is_plain(text.front()) && is_plain(text.back())) ? text
                                                                           : trim_slowly(text);
}

/// A column's name as it is compared and hashed: trimmed, with line ends as LF, case-folded and
/// composed. The `verbatim` rules compose nothing, and fold only the letters of Latin-1, Latin
/// Extended-A, and basic Greek and Cyrillic.
std::string fold_name(std::string_view name, reading_rules rules = reading_rules::canonical);

/// Replaces each CRLF and each lone CR by LF.
std::string unify_line_ends(std::string_view text);

/// `text` as a JSON string, with its quotes.
std::string json_string(std::string_view text);
std::string json_list(std::span<const std::string> texts);

}  // namespace troupe::internal
