#pragma once

// A part is a layer, optimizer, loss, data format or the like: something that a job file chooses by
// name, and that has options of its own. Its file defines one function, which returns its entry for
// the registry of its kind.

#include <cstdint>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"

namespace troupe::internal {

/// What the schema needs of a layer, optimizer, loss, data format or the like.
struct part_declaration {
  std::string_view name;
  std::string_view description;
  option_list options;
};

/// The same of each entry of a registry, which has those three members among its own.
template <class Registry>
std::vector<part_declaration> parts_of(const Registry& types) {
  std::vector<part_declaration> parts;
  parts.reserve(types.size());
  for (const auto& type : types)
    parts.push_back({type.name, type.description, type.options});
  return parts;
}

/// Whether a program may add parts, whose names then have a prefix and a colon.
enum class own_types : std::uint8_t { refused, allowed };

/// For a selector whose reader works out the part when the key is absent.
inline constexpr struct inferred_selector {
} is_inferred;

/// A key such as `type`, which names a part and so adds the part's options to its object. It is
/// read by `choose_type`. An optional one may be absent only from an empty object.
struct selector_option : option {
  constexpr selector_option(std::string_view name, std::string_view about,
                            std::vector<part_declaration> (*built_in)(),
                            presence given = presence::required,
                            own_types others = own_types::refused)
      : option{option_kind::selector, name, about, given, {}}, parts(built_in), own(others) {}

  constexpr selector_option(std::string_view name, std::string_view about,
                            std::vector<part_declaration> (*built_in)(), inferred_selector /*tag*/)
      : selector_option(name, about, built_in, optional_key) {
    may_be_inferred = true;
  }

  std::vector<part_declaration> (*parts)();
  own_types own;
  bool may_be_inferred = false;
};

}  // namespace troupe::internal

/// Appends what `function()` returns to the vector `list`, and declares the function as well, so
/// that a registry needs one line for each part. Use it in a function of `troupe::internal` itself,
/// outside any anonymous namespace.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TROUPE_ADD_PART(list, function)           \
  do {                                            \
    extern decltype(list)::value_type function(); \
    list.push_back(function());                   \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)
