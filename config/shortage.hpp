#pragma once

// Running out of processes, memory or open files can show in any call, in Troupe or in a library.
// So the code that fails only passes on the system's words, and the code that reports an error to
// the user names the limit, with these.

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "config/error.hpp"

namespace troupe::internal {

/// If a shortage caused `thrown`, a failure that says what failed, the limit, and what to do. The
/// advice in `thrown`, which was meant for other causes, is left out.
///
/// It knows `std::bad_alloc`, the `std::system_error` of a thread or process that cannot start, and
/// any error that gives `strerror` of EMFILE, ENFILE or ENOMEM outside quotation marks. The limits
/// are those of this process.
std::optional<error> shortage_behind(const std::exception& thrown);

/// The shortage behind `thrown`, or else `thrown` itself as an error.
error explained(const std::exception& thrown);

/// Calls `action`. If a shortage makes it throw, this throws that instead.
template <class Action>
auto naming_limits(const Action& action) {
  try {
    return action();
  } catch (const std::exception& thrown) {
    if (const auto shortage = shortage_behind(thrown))
      throw error(*shortage);
    throw;
  }
}

/// Throws unless this process could open `count` more files. For calls that hide that failure.
void require_free_files(std::size_t count, const std::string& purpose);

/// Such as `512.0 MiB of address space (ulimit -v)`. Empty if allocations have no such limit.
std::string describe_allocation_limits();

}  // namespace troupe::internal
