#include "config/paths.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && lower_case(name).find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::string expand_variables(std::string_view text, std::string_view setting) {
  std::string result;
  std::size_t done = 0;
  for (auto open = text.find("${"); open != std::string_view::npos; open = text.find("${", done)) {
    const auto close = text.find('}', open);
    const std::string name(text.substr(open + 2, close - open - 2));
    if (close == std::string_view::npos || !is_variable_name(name))
      throw bad_input("{}: \"{}\" has a malformed variable; write ${{NAME}}", setting,
                      excerpt(text));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr)
      throw bad_input("{}: the environment variable {} is not set", setting, excerpt(name));
    result.append(text.substr(done, open - done)).append(value);
    done = close + 1;
  }
  return result.append(text.substr(done));
}

}  // namespace

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  if (!is_s3(path))
    return std::filesystem::absolute(path);
  const std::string& text = path.native();
  return text.substr(0, std::max(text.find_last_not_of('/') + 1, s3_prefix.size()));
}

std::filesystem::path resolve_path(std::string_view text, const std::filesystem::path& folder,
                                   std::string_view setting) {
  if (text.find('\0') != std::string_view::npos)
    throw bad_input("{}: a path cannot hold a zero byte", setting);
  const auto expanded = expand_variables(text, setting);
  if (expanded.empty())
    throw bad_input("{}: the path is empty", setting);
  if (is_s3(expanded))
    return absolute_path(expanded);
  // `..` stays: dropping it with the name before it would be wrong after a symbolic link.
  std::filesystem::path result;
  for (const auto& part : folder / expanded) {
    if (part != "." && !part.empty())
      result /= part;
  }
  return result;
}

}  // namespace troupe::internal
