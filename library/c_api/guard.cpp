#include "library/c_api/guard.hpp"

#include <string>

#include "config/shortage.hpp"
#include "library/version.hpp"

namespace troupe::internal {
namespace {

thread_local std::string last_error_text;

troupe_status record_current_exception() {
  try {
    throw;
  } catch (const call_stopped&) {
    last_error_text = "stopped";
    return TROUPE_STOPPED;
  } catch (const std::exception& thrown) {
    const error cause = explained(thrown);
    last_error_text = cause.what();
    return static_cast<troupe_status>(cause.kind());
  }
}

}  // namespace

troupe_status status_of_current_exception() noexcept {
  try {
    return record_current_exception();
  } catch (...) {
    // Short enough to need no memory.
    last_error_text = "out of memory";
    return TROUPE_FAILURE;
  }
}

void stop_if_asked(const int* stop) {
  if (stop != nullptr && __atomic_load_n(stop, __ATOMIC_RELAXED) != 0)
    throw call_stopped{};
}

char* text_for_caller(std::string_view text) {
  char* const copy = new char[text.size() + 1]();
  text.copy(copy, text.size());
  return copy;
}

}  // namespace troupe::internal

const char* troupe_last_error() {
  return troupe::internal::last_error_text.c_str();
}

const char* troupe_version() {
  return troupe::internal::version();
}

void troupe_text_free(char* text) {
  delete[] text;
}
