#pragma once

#include <string>

#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

/// Whose checkpoints this process makes: `options.identity`, or else the program's name and those
/// of its arguments that are no settings. It is short, printable ASCII, and given as
/// `options.identity` it comes back unchanged.
std::string program_identity(const communicator_options& options);

}  // namespace troupe::internal
