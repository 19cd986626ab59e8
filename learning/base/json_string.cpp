#include "learning/base/json_string.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace troupe::internal {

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

std::string json_list(std::span<const std::string> texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), json_string);
  return fmt::format("[{}]", fmt::join(quoted, ","));
}

}  // namespace troupe::internal
