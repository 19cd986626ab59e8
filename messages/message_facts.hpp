#pragma once

// What telemetry tells of any message, without a list that could fall out of date.

#include <optional>
#include <string_view>

#include "messages/interfaces.hpp"
#include "messages/wire.hpp"

namespace troupe::internal {

/// The name of the message's struct, such as `arrive`.
std::string_view name_of_kind(std::size_t kind);

template <class Element>
std::uint64_t payload_bytes(const std::vector<Element>& elements);

template <class Value>
std::uint64_t payload_bytes(const std::optional<Value>& value);

/// The size of all payloads within a value.
template <class Value>
std::uint64_t payload_bytes(const Value& value) {
  std::uint64_t bytes = 0;
  if constexpr (std::is_same_v<Value, payload>)
    bytes = value.size();
  else if constexpr (!plain_bits<Value> && !std::is_same_v<Value, std::string>)
    visit_members(value, [&](const auto&... members) { bytes = (payload_bytes(members) + ...); });
  return bytes;
}

template <class Element>
std::uint64_t payload_bytes(const std::vector<Element>& elements) {
  std::uint64_t bytes = 0;
  for (const Element& element : elements)
    bytes += payload_bytes(element);
  return bytes;
}

template <class Value>
std::uint64_t payload_bytes(const std::optional<Value>& value) {
  return value ? payload_bytes(*value) : 0;
}

std::uint64_t payload_bytes_of(const message::any& body);

}  // namespace troupe::internal
