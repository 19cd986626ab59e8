#pragma once

// How Troupe calls the layers, optimizers and worker algorithms that a program registers.

#include <exception>
#include <string>
#include <string_view>
#include <troupe/option_reader.hpp>

#include "config/error.hpp"
#include "config/names.hpp"
#include "config/section.hpp"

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

/// Such as `model.layers[2] (prelu)`.
inline std::string name_own_part(section& options) {
  return fmt::format("{} ({})", options.path(), options.text("type"));
}

/// Calls a program's maker. The reader's errors already say where they are.
template <class Maker, class... Arguments>
auto make_own_part(const Maker& make, section& options, const Arguments&... arguments) {
  option_reader reader(options);
  try {
    if (auto made = make(reader, arguments...))
      return made;
  } catch (const error&) {
    throw;
  } catch (const std::exception& cause) {
    throw bad_input("{}: its maker threw: {}", name_own_part(options), cause.what());
  }
  throw bad_input("{}: its maker returned null; it must return an object or throw",
                  name_own_part(options));
}

inline void require_registrable(std::string_view what, const std::string& name, bool has_maker) {
  if (!is_printable(name) || !has_maker) {
    throw bad_input("cannot register the {} '{}': give a printable name and a function", what,
                    excerpt(name));
  }
}

}  // namespace troupe::internal
