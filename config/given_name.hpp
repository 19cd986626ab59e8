#pragma once

#include "config/option.hpp"
#include "config/plain_text.hpp"

namespace troupe::internal {

/// Reads a name that the user chooses. Names go into JSON files, and `--set` can give bytes that
/// JSON cannot hold.
inline std::string read_given_name(section& options, const text_option& declared,
                                   std::string_view fallback) {
  std::string name = declared.read(options, fallback);
  for (std::string_view rest = name; !rest.empty();) {
    if (take_character(rest) == no_character)
      throw options.refuse(declared, "is not UTF-8 text");
  }
  return name;
}

}  // namespace troupe::internal
