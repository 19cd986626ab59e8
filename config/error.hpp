#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "include/troupe/error.hpp"

namespace troupe::internal {

template <class... Arguments>
error bad_input(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {error_kind::bad_input, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
error failure(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {error_kind::failure, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace troupe::internal
