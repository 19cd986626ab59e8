#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "config/section.hpp"

namespace troupe::internal {

/// The entry of a registry whose `name` is the value of `key`. Any other value is refused.
template <class Registry>
auto choose_type(section& options, std::string_view key, const Registry& types) {
  std::vector<std::string_view> names;
  names.reserve(types.size());
  for (const auto& type : types)
    names.push_back(type.name);
  const auto chosen = std::find(names.begin(), names.end(), options.choice(key, names));
  return types[chosen - names.begin()];
}

}  // namespace troupe::internal
