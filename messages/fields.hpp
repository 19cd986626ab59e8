#pragma once

// Visits the members of a plain struct in order. Messages list their members nowhere else, so none
// can be forgotten on the wire.

#include <cstddef>
#include <type_traits>

namespace troupe::internal {

struct any_member {
  template <class Member>
  operator Member() const;  // NOLINT(google-explicit-constructor): stands in for any initialiser.
};

/// The most initialisers that `Struct` takes.
template <class Struct, class... Members>
consteval std::size_t member_count() {
  if constexpr (requires { Struct{Members{}..., any_member{}}; })
    return member_count<Struct, Members..., any_member>();
  else
    return sizeof...(Members);
}

/// Calls `visit` once, with all the members of `value`.
template <class Struct, class Visitor>
void visit_members(Struct& value, Visitor visit) {
  constexpr std::size_t count = member_count<std::remove_const_t<Struct>>();
  static_assert(count <= 8, "group some members in a struct of their own");
  if constexpr (count == 1) {
    auto& [a] = value;
    visit(a);
  } else if constexpr (count == 2) {
    auto& [a, b] = value;
    visit(a, b);
  } else if constexpr (count == 3) {
    auto& [a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (count == 4) {
    auto& [a, b, c, d] = value;
    visit(a, b, c, d);
  } else if constexpr (count == 5) {
    auto& [a, b, c, d, e] = value;
    visit(a, b, c, d, e);
  } else if constexpr (count == 6) {
    auto& [a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    auto& [a, b, c, d, e, f, g] = value;
    visit(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    auto& [a, b, c, d, e, f, g, h] = value;
    visit(a, b, c, d, e, f, g, h);
  }
}

}  // namespace troupe::internal
