#include "apps/launcher/exit_status.hpp"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <optional>
#include <system_error>

#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

std::atomic<int> running_bodies = 0;
const std::terminate_handler standard_terminate = std::get_terminate();

/// Prints `thrown` if `explain` makes an error of it, and returns the exit status.
template <class Explain>
std::optional<int> print_error(const std::exception& thrown, Explain explain) {
  try {
    const std::optional<error> cause = explain(thrown);
    if (!cause)
      return std::nullopt;
    write_log(log_level::error, cause->what());
    return static_cast<int>(cause->kind());
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory; raise ulimit -v or ulimit -d\n", stderr);
    return static_cast<int>(error_kind::failure);
  }
}

void exit_if_shortage(const std::exception& thrown) {
  if (const auto status = print_error(thrown, shortage_behind))
    std::_Exit(*status);
}

/// Any other exception that nothing catches is a bug, and aborts as usual.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr thrown = std::current_exception())
      std::rethrow_exception(thrown);
  } catch (const std::exception& thrown) {
    exit_if_shortage(thrown);
  }
  standard_terminate();
  std::abort();
}

/// A body never calls `exit`, but libgomp does when it gets no thread or no memory, and leaves the
/// cause in errno.
void on_exit_call() {
  const int cause = errno;
  if (running_bodies > 0)
    exit_if_shortage(std::system_error(cause, std::generic_category()));
}

}  // namespace

int exit_status_of(const std::function<int()>& body) {
  std::set_terminate(on_terminate);
  std::atexit(on_exit_call);
  ++running_bodies;
  int status = 0;
  try {
    status = body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw failure("cannot write to standard output: {}", std::strerror(errno));
  } catch (const std::exception& thrown) {
    status = *print_error(thrown, explained);
  }
  --running_bodies;
  return status;
}

}  // namespace troupe::internal
