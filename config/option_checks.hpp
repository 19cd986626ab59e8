#pragma once

#include <string>
#include <string_view>

#include "config/address.hpp"
#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

constexpr int largest_world_size = 4096;

/// Refuses impossible values and combinations, by the name of their field.
void check_options(const communicator_options& options);

/// Reads a `HOST:PORT` that others can dial. Errors begin with `setting`.
address parse_tracker_address(std::string_view text, std::string_view setting);

/// Reads a host that others can dial, without a port. Errors begin with `setting`.
std::string parse_own_host(std::string_view text, std::string_view setting);

}  // namespace troupe::internal
