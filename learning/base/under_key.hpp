#pragma once

#include <string_view>

#include "config/error.hpp"

namespace troupe::internal {

/// Runs `action`, and puts `key` before the message of its error. The key is that of the job file,
/// or the name of a file, whichever the user must look at.
template <class Action>
auto under_key(std::string_view key, Action action) {
  try {
    return action();
  } catch (const error& cause) {
    throw error(cause.kind(), fmt::format("{}: {}", key, cause.what()));
  }
}

}  // namespace troupe::internal
