#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {

/// The names of a program's parameters and optimizer state become parts of tensors' names, in files
/// and in dotted keys.
inline void require_tensor_names(const std::string& whose, std::string_view what,
                                 const std::vector<std::string>& names,
                                 std::set<std::string> taken) {
  const auto is_plain = [](char byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
           (byte >= 'A' && byte <= 'Z');
  };
  for (const std::string& name : names) {
    if (name.empty() || !std::ranges::all_of(name, is_plain) || !taken.insert(name).second) {
      throw bad_input(
          "{}: its {} \"{}\" needs another name: an unused one, of letters, digits and _", whose,
          what, excerpt(name));
    }
  }
}

}  // namespace troupe::internal
