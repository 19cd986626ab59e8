#include "config/names.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <vector>

namespace troupe::internal {
namespace {

bool is_control(char byte) {
  return static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f;
}

/// Users name columns and layers in any script. Text that is not UTF-8 stays as it is.
std::string without_case(std::string_view name) {
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()),
                                             std::ssize(name), &folded, UTF8PROC_CASEFOLD);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(folded, std::free);
  return size < 0 ? std::string(name) : std::string(folded, folded + size);
}

/// The fewest insertions, deletions, replacements and swaps of neighbours from one to the other.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  auto above = row;
  auto two_above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

/// Catches names from other tools, such as `kernel_size` for `kernel` and `batch` for `batch_size`.
bool extends(std::string_view longer, std::string_view shorter) {
  return shorter.size() >= 4 && (longer.starts_with(shorter) || longer.ends_with(shorter));
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view given,
                                             std::span<const std::string_view> names) {
  const auto typed = without_case(given);
  std::optional<std::string_view> nearest;
  std::size_t least = std::string::npos;
  for (const auto name : names) {
    const auto valid = without_case(name);
    const auto distance = edit_distance(typed, valid);
    const auto longer = std::max(typed.size(), valid.size());
    const auto tolerated = longer < 2 ? 0 : std::max<std::size_t>(1, longer / 3);
    const bool close = distance <= tolerated || extends(typed, valid) || extends(valid, typed);
    if (close && distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

std::string suggest_name(std::string_view given, std::span<const std::string_view> names) {
  if (const auto nearest = nearest_name(given, names))
    return fmt::format("did you mean \"{}\"?", *nearest);
  if (names.empty())
    return "none is valid here";
  return fmt::format("the valid names are {}", fmt::join(names, ", "));
}

bool is_printable(std::string_view name) {
  return !name.empty() && std::none_of(name.begin(), name.end(), is_control);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t most_bytes = 100;
  std::string result;
  for (const char byte : text) {
    const bool continues_character = (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
    if (result.size() >= most_bytes + (continues_character ? 3 : 0))
      return result + "...";
    if (is_control(byte))
      result += fmt::format("\\x{:02x}", static_cast<int>(byte));
    else
      result += byte;
  }
  return result;
}

std::string lower_case(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace troupe::internal
