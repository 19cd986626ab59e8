#include "config/plain_text.hpp"

#include <utf8proc.h>

namespace troupe::internal {

char32_t take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  text.remove_prefix(size > 0 ? size : 1);
  return size > 0 ? static_cast<char32_t>(code) : no_character;
}

std::string plain_text(std::string_view text, bool keeps_newlines) {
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
