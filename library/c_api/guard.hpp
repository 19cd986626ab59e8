#pragma once

// No exception may leave a function of the C API.

#include <troupe/c_api.h>

#include <exception>
#include <string_view>

#include "config/error.hpp"

namespace troupe::internal {

/// Thrown to end a call that its caller has asked to stop.
struct call_stopped {};

/// Keeps the words of the exception that is being handled for `troupe_last_error`.
troupe_status status_of_current_exception() noexcept;

/// Runs the body of a function of the C API.
template <class Action>
troupe_status guarded(const Action& action) noexcept {
  try {
    action();
    return TROUPE_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

/// Refuses a null argument, which messages call `name`.
template <class Value>
Value* required(Value* argument, std::string_view name) {
  if (argument == nullptr)
    throw bad_input("the argument {} is null", name);
  return argument;
}

/// Throws `call_stopped` if another thread has set the flag, which may be null.
void stop_if_asked(const int* stop);

/// A copy, for `troupe_text_free`.
char* text_for_caller(std::string_view text);

}  // namespace troupe::internal
