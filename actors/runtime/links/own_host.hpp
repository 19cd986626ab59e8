#pragma once

#include <string>

#include "config/address.hpp"
#include "config/section.hpp"

namespace troupe::internal {

/// Its host name, in lower case.
std::string machine_name();

/// Comparing names would not do: a launcher names the Tracker's host, and ranks there use literals.
bool is_this_machine(const std::string& host);

/// This machine's literal address on its route to the Tracker. It blocks for up to `timeout`,
/// which the user knows as `setting`, since a pod's name resolves only once that pod is up.
std::string own_host_towards(const address& tracker, duration timeout, std::string_view setting);

/// Blocks likewise until `host`, if it is a name, has an address of this machine. A pod's name
/// resolves only some time after the pod starts, and until then may still mean its predecessor.
void await_own_name(const std::string& host, duration timeout, std::string_view setting);

}  // namespace troupe::internal
