#include "learning/data/hive_parts.hpp"

#include <charconv>
#include <cstdint>
#include <string_view>
#include <system_error>

#include "config/paths.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

/// A `%` that begins no escape, or escapes that give no UTF-8, were written by hand and stay.
std::string without_percent_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t place = 0; place < text.size(); ++place) {
    const std::string_view digits = text.substr(place + 1, 2);
    std::uint8_t byte = 0;
    const bool is_escape =
        text[place] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += is_escape ? static_cast<char>(byte) : text[place];
    place += is_escape ? 2 : 0;
  }
  return is_utf8(plain) ? plain : std::string(text);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> hive_parts(const std::filesystem::path& file) {
  std::vector<std::pair<std::string, std::string>> parts;
  if (file == "-")
    return parts;
  std::error_code ignored;
  const std::filesystem::path whole =
      is_s3(file) ? file : std::filesystem::absolute(file, ignored).lexically_normal();
  for (const auto& folder : whole.parent_path()) {
    const std::string_view text = folder.native();
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string_view::npos || !is_utf8(text))
      continue;
    const std::string_view value = text.substr(equals + 1);
    parts.emplace_back(without_percent_escapes(text.substr(0, equals)),
                       value == "__HIVE_DEFAULT_PARTITION__" ? "" : without_percent_escapes(value));
  }
  return parts;
}

}  // namespace troupe::internal
