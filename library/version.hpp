#pragma once

#include <string>

namespace troupe::internal {

/// Such as `0.1.0`.
const char* version();

/// The version, with the linker's build id where there is one. Equal bits need equal builds.
std::string build_name();

}  // namespace troupe::internal
