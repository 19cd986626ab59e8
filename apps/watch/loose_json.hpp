#pragma once

// Reads JSON that another program wrote. What is missing, or of another type, reads as absent.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::internal::loose {

using value = nlohmann::json;

/// Null if `text` is not JSON, or is so deep that copying it could overflow the stack.
inline value parse(std::string_view text) {
  bool too_deep = false;
  value parsed = value::parse(
      text,
      [&too_deep](int depth, value::parse_event_t, const value&) {
        too_deep = too_deep || depth > 32;
        return !too_deep;
      },
      false);
  return too_deep || parsed.is_discarded() ? value() : parsed;
}

inline const value& member(const value& object, const char* key) {
  static const value absent;
  return object.contains(key) ? object[key] : absent;
}

inline const value::array_t& list(const value& object, const char* key) {
  static const value::array_t none;
  const value& found = member(object, key);
  return found.is_array() ? found.get_ref<const value::array_t&>() : none;
}

inline const value::object_t& members(const value& object) {
  static const value::object_t none;
  return object.is_object() ? object.get_ref<const value::object_t&>() : none;
}

inline std::string text(const value& given) {
  return given.is_string() ? given.get<std::string>() : "";
}

inline std::string text(const value& object, const char* key) {
  return text(member(object, key));
}

inline std::optional<double> number(const value& object, const char* key) {
  const value& found = member(object, key);
  return found.is_number() ? std::optional{found.get<double>()} : std::nullopt;
}

/// A figure, summed over its labels if it has any.
inline double total(const value& figures, const char* key) {
  double sum = number(figures, key).value_or(0);
  for (const auto& part : members(member(figures, key)))
    sum += part.second.is_number() ? part.second.get<double>() : 0;
  return sum;
}

}  // namespace troupe::internal::loose
