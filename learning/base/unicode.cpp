#include "learning/base/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include "learning/base/byte_masks.hpp"

namespace troupe::internal {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Leaves a text that is not UTF-8 as it is.
std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* start = nullptr;
  const auto count = utf8proc_map(bytes_of(text), std::ssize(text), &start,
                                  static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE));
  const std::unique_ptr<void, decltype(&std::free)> owner(start, std::free);
  if (count == UTF8PROC_ERROR_NOMEM)
    throw std::bad_alloc();
  return std::string(count < 0 ? text : std::string_view(reinterpret_cast<char*>(start), count));
}

}  // namespace

utf8_character::utf8_character(std::string_view rest) {
  const auto count = utf8proc_iterate(bytes_of(rest), std::ssize(rest), &code);
  text = rest.substr(0, count > 0 ? count : 1);
}

bool is_ascii(std::string_view text) {
  unsigned unusual = 0;
  for (std::size_t first = 0; first < text.size(); first += byte_group::size)
    unusual |= byte_group(text, first).unusual();
  return unusual == 0;
}

std::size_t count_character_bytes(std::string_view text) {
  std::size_t count = 0;
  while (count < text.size()) {
    if (static_cast<signed char>(text[count]) > 0) {
      ++count;
      continue;
    }
    const utf8_character next(text.substr(count));
    if (next.code <= 0)
      break;
    count += next.text.size();
  }
  return count;
}

std::string composed(std::string_view text) {
  // Everything below U+0300, whose first byte this is, stands composed.
  const auto is_composed = [](char byte) { return static_cast<unsigned char>(byte) < 0xCC; };
  return std::ranges::all_of(text, is_composed) ? std::string(text)
                                                : mapped(text, UTF8PROC_COMPOSE);
}

std::string case_folded(std::string_view text) {
  return mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE);
}

std::string in_case(std::string_view text, letter_case wanted) {
  std::string result;
  for (bool raises = wanted != letter_case::lower; !text.empty();) {
    const utf8_character next(text);
    text.remove_prefix(next.text.size());
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto count = utf8proc_encode_char(
        raises ? utf8proc_toupper(next.code) : utf8proc_tolower(next.code), bytes.data());
    result.append(bytes.begin(), bytes.begin() + count);
    raises = wanted == letter_case::upper ||
             (wanted == letter_case::each_word && (next.code == ' ' || next.code == '-'));
  }
  return result;
}

std::string_view trim_slowly(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_blank = [](char byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
  };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break_space)))
    text.remove_prefix(is_blank(text.front()) ? 1 : 2);
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break_space)))
    text.remove_suffix(is_blank(text.back()) ? 1 : 2);
  return text;
}

std::string unify_line_ends(std::string_view text) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text.substr(index, 2) != "\r\n")
      result += text[index] == '\r' ? '\n' : text[index];
  }
  return result;
}

}  // namespace troupe::internal
