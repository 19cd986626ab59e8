#pragma once

#include "config/plain_text.hpp"
#include "config/section.hpp"

namespace troupe::internal {

/// Reads the key `name`. Names go into JSON files, and `--set` can give bytes that JSON cannot
/// hold.
inline std::string read_given_name(section& options, std::string fallback) {
  std::string name = options.text("name", std::move(fallback));
  for (std::string_view rest = name; !rest.empty();) {
    if (take_character(rest) == no_character)
      throw options.refuse("name", "is not UTF-8 text");
  }
  return name;
}

}  // namespace troupe::internal
