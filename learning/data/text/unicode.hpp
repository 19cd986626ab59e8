#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::internal {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

/// Reads `text` as Windows-1252, which is what files called Latin-1 are in practice.
std::string latin1_to_utf8(std::string_view text);

/// Appends the whole characters at the front of `text` as UTF-8, and returns how many bytes they
/// took. Half a surrogate pair becomes a zero byte, which no row may hold.
std::size_t append_utf16(std::string_view text, bool big_endian, std::string& out);

/// `text` without the spaces, tabs, line ends and no-break spaces at its ends.
std::string_view trim_slowly(std::string_view text);

inline std::string_view trim(std::string_view text) {
  const auto is_plain = [](char byte) { return static_cast<signed char>(byte) > ' '; };
  return text.empty() || (is_plain(text.front()) && is_plain(text.back())) ? text
                                                                           : trim_slowly(text);
}

/// A column's name as it is compared and hashed: trimmed, with line ends as LF, and case-folded as
/// Unicode says for the letters of Latin-1, Latin Extended-A, and basic Greek and Cyrillic.
std::string fold_name(std::string_view name);

/// Replaces each CRLF and each lone CR by LF.
std::string unify_line_ends(std::string_view text);

/// `text` as a JSON string, with its quotes.
std::string json_string(std::string_view text);

}  // namespace troupe::internal
