#pragma once

#include <string>

#include "config/address.hpp"
#include "config/section.hpp"
#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// A connected socket, or why there is none.
struct dial_result {
  file_descriptor socket;
  std::string failure;
};

/// Connects to the first address of `where` that answers. Each is tried once the one before has
/// failed or been silent for a moment. Blocks for the look-up, and then for up to `timeout`.
dial_result dial_any_address(const address& where, duration timeout);

}  // namespace troupe::internal
