#pragma once

#include <exception>
#include <string_view>

#include "config/error.hpp"

namespace troupe::internal {

/// Calls the program's code, and turns whatever it throws into an error that names `whose` it is.
template <class Action>
auto call_own_code(std::string_view whose, const Action& action) {
  try {
    return action();
  } catch (const error& cause) {
    throw error(cause.kind(), fmt::format("{}: {}", whose, cause.what()));
  } catch (const std::exception& cause) {
    throw failure("{}: threw: {}", whose, cause.what());
  } catch (...) {
    throw failure("{}: threw something that is no std::exception", whose);
  }
}

}  // namespace troupe::internal
