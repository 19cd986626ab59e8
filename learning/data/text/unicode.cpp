#include "learning/data/text/unicode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

constexpr char32_t no_character = 0xFFFFFFFF;

void append_utf8(char32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const unsigned following = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  out += static_cast<char>((0xFF80U >> following) | (code >> (6 * following)));
  for (unsigned left = following; left-- > 0;)
    out += static_cast<char>(0x80U | ((code >> (6 * left)) & 0x3FU));
}

/// Takes one character off the front of `text`, or leaves it if it begins with none.
char32_t take_utf8(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) {
    text.remove_prefix(1);
    return lead;
  }
  const std::size_t following = lead < 0xE0 ? 1 : (lead < 0xF0 ? 2 : 3);
  if (lead < 0xC2 || lead > 0xF4 || text.size() <= following)
    return no_character;
  char32_t code = lead & (0x3FU >> following);
  for (const char byte : text.substr(1, following)) {
    if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80)
      return no_character;
    code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 4> least{0, 0x80, 0x800, 0x10000};
  if (code < least[following] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
    return no_character;
  text.remove_prefix(following + 1);
  return code;
}

/// Every `stride`th character from `first` to `last` folds to the one `shift` further on.
struct case_run {
  char32_t first, last, stride;
  int shift;
};

constexpr std::array<case_run, 21> case_runs{{
    {'A', 'Z', 1, 32},       {0xB5, 0xB5, 1, 775},  {0xC0, 0xD6, 1, 32},     {0xD8, 0xDE, 1, 32},
    {0x100, 0x12E, 2, 1},    {0x132, 0x136, 2, 1},  {0x139, 0x147, 2, 1},    {0x14A, 0x176, 2, 1},
    {0x178, 0x178, 1, -121}, {0x179, 0x17D, 2, 1},  {0x17F, 0x17F, 1, -268}, {0x386, 0x386, 1, 38},
    {0x388, 0x38A, 1, 37},   {0x38C, 0x38C, 1, 64}, {0x38E, 0x38F, 1, 63},   {0x391, 0x3A1, 1, 32},
    {0x3A3, 0x3AB, 1, 32},   {0x3C2, 0x3C2, 1, 1},  {0x400, 0x40F, 1, 80},   {0x410, 0x42F, 1, 32},
    {0x490, 0x490, 1, 1},
}};

void append_folded(char32_t code, std::string& out) {
  const auto* const run = std::ranges::find_if(case_runs, [code](const case_run& each) {
    return code >= each.first && code <= each.last && (code - each.first) % each.stride == 0;
  });
  if (code == 0xDF)
    out += "ss";
  else if (code == 0x130)
    out += "i\xCC\x87";
  else
    append_utf8(run == case_runs.end() ? code : code + run->shift, out);
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return static_cast<signed char>(byte) >= 0; });
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_utf8(text) == no_character)
      return false;
  }
  return true;
}

std::string latin1_to_utf8(std::string_view text) {
  constexpr std::u16string_view from_0x80 = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(from_0x80.size() == 32);
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    append_utf8(byte >= 0x80 && byte < 0xA0 ? from_0x80[byte - 0x80] : byte, result);
  }
  return result;
}

std::size_t append_utf16(std::string_view text, bool big_endian, std::string& out) {
  const auto unit_at = [&](std::size_t place) -> char32_t {
    return static_cast<unsigned char>(text[place + (big_endian ? 0 : 1)]) * 256U +
           static_cast<unsigned char>(text[place + (big_endian ? 1 : 0)]);
  };
  std::size_t used = 0;
  for (; used + 2 <= text.size(); used += 2) {
    char32_t code = unit_at(used);
    if ((code & 0xFC00U) == 0xD800) {
      if (used + 4 > text.size())
        break;
      if ((unit_at(used + 2) & 0xFC00U) == 0xDC00) {
        used += 2;
        code = 0x10000 + ((code - 0xD800) << 10U) + (unit_at(used) - 0xDC00);
      }
    }
    append_utf8(code >= 0xD800 && code < 0xE000 ? 0 : code, out);
  }
  return used;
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

std::string fold_name(std::string_view name) {
  if (is_ascii(name) && name.find('\r') == std::string_view::npos)
    return lower_case(trim(name));
  const std::string unified = unify_line_ends(trim(name));
  std::string result;
  for (std::string_view rest = unified; !rest.empty();) {
    if (const char32_t code = take_utf8(rest); code != no_character) {
      append_folded(code, result);
    } else {
      result += rest.front();
      rest.remove_prefix(1);
    }
  }
  return result;
}

std::string unify_line_ends(std::string_view text) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text.substr(index, 2) != "\r\n")
      result += text[index] == '\r' ? '\n' : text[index];
  }
  return result;
}

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\')
      result += '\\';
    if (static_cast<unsigned char>(byte) < 0x20)
      result += fmt::format("\\u{:04x}", static_cast<int>(byte));
    else
      result += byte;
  }
  return result + '"';
}

}  // namespace troupe::internal
