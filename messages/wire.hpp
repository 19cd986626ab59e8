#pragma once

// The one encoder for all that crosses a link. Numbers are copied as their little-endian bits:
// CAF's own serialiser hangs on infinity, and corrupts NaN and subnormals.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "config/section.hpp"
#include "messages/fields.hpp"
#include "messages/payload.hpp"

namespace troupe::internal {

static_assert(std::endian::native == std::endian::little);

template <class Value>
concept plain_bits =
    std::is_arithmetic_v<Value> || std::is_enum_v<Value> || std::is_same_v<Value, duration>;

/// A vector of these is copied in one piece.
template <class Value>
concept plain_number = std::is_arithmetic_v<Value> && !std::is_same_v<Value, bool>;

template <class Value>
concept extends_variant = std::is_base_of_v<typename Value::alternatives, Value>;

/// Appends values to a buffer.
class wire_writer {
 public:
  /// How a payload travels is the link's choice, so the link writes them.
  using payload_writer = std::function<void(wire_writer&, const payload&)>;

  explicit wire_writer(std::vector<char>& out, payload_writer payloads = {})
      : out_(out), payloads_(std::move(payloads)) {}

  template <class... Values>
  void write(const Values&... values) {
    (put(values), ...);
    flush();
  }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (plain_bits<Value>) {
      if (staged_size_ + sizeof value > staged_.size())
        flush();
      std::memcpy(&staged_[staged_size_], &value, sizeof value);
      staged_size_ += sizeof value;
    } else if constexpr (extends_variant<Value>) {
      put(static_cast<const typename Value::alternatives&>(value));
    } else {
      visit_members(value, [this](const auto&... members) { (this->put(members), ...); });
    }
  }

  template <class Element>
  void put(const std::vector<Element>& elements) {
    put(static_cast<std::uint32_t>(elements.size()));
    if constexpr (plain_number<Element>) {
      if (!elements.empty())
        append(elements.data(), elements.size() * sizeof(Element));
    } else {
      for (const Element& element : elements)
        put(element);
    }
  }

  template <class Key, class Value>
  void put(const std::map<Key, Value>& entries) {
    put(static_cast<std::uint32_t>(entries.size()));
    for (const auto& [key, value] : entries) {
      put(key);
      put(value);
    }
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value)
      put(*value);
  }

  template <class... Kinds>
  void put(const std::variant<Kinds...>& choice) {
    put(static_cast<std::uint8_t>(choice.index()));
    std::visit([this](const auto& content) { this->put(content); }, choice);
  }

  void put(const std::string& text);
  void put(const payload& data) { payloads_(*this, data); }

  void append(const void* bytes, std::size_t size);
  void flush();

  std::vector<char>& out_;
  payload_writer payloads_;
  /// Numbers gather here, since growing `out_` for each would cost more than all else.
  std::array<char, 256> staged_;
  std::size_t staged_size_ = 0;
};

/// Reads what `wire_writer` wrote. Malformed input throws, and no length in it is believed before
/// it is checked against the bytes that are left.
class wire_reader {
 public:
  using payload_reader = std::function<payload(wire_reader&)>;

  explicit wire_reader(std::span<const char> bytes, payload_reader payloads = {})
      : rest_(bytes), payloads_(std::move(payloads)) {}

  template <class Value>
  Value read() {
    Value value{};
    read(value);
    return value;
  }

  /// Replaces what a variant holds, which saves moving it.
  template <class... Kinds>
  void read_into(std::variant<Kinds...>& choice) {
    read(choice);
  }

  /// Fails if any bytes are left.
  void finish() const;

 private:
  template <class Value>
  void read(Value& value) {
    if constexpr (plain_bits<Value>)
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    else if constexpr (extends_variant<Value>)
      read(static_cast<typename Value::alternatives&>(value));
    else
      visit_members(value, [this](auto&... members) { (this->read(members), ...); });
  }

  template <class Element>
  void read(std::vector<Element>& elements) {
    const std::size_t count = read<std::uint32_t>();
    if constexpr (plain_number<Element>) {
      const std::span<const char> bytes = take(count * sizeof(Element));
      elements.resize(count);
      std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(elements.data()));
    } else {
      while (elements.size() < count)
        read(elements.emplace_back());
    }
  }

  template <class Key, class Value>
  void read(std::map<Key, Value>& entries) {
    for (auto left = read<std::uint32_t>(); left > 0; --left)
      read(entries[read<Key>()]);
  }

  template <class Value>
  void read(std::optional<Value>& value) {
    if (read<bool>())
      read(value.emplace());
  }

  template <class... Kinds>
  void read(std::variant<Kinds...>& choice) {
    const std::size_t wanted = read<std::uint8_t>();
    if (wanted >= sizeof...(Kinds))
      throw failure("it sent a message of unknown kind {}", wanted);
    std::size_t kind = 0;
    ((kind++ == wanted ? read(choice.template emplace<Kinds>()) : void()), ...);
  }

  void read(bool& flag) { flag = read<std::uint8_t>() != 0; }
  void read(std::string& text);
  void read(payload& data) { data = payloads_(*this); }

  std::span<const char> take(std::size_t size) {
    if (size > rest_.size())
      refuse_as_cut_short();
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  [[noreturn]] static void refuse_as_cut_short();

  std::span<const char> rest_;
  payload_reader payloads_;
};

}  // namespace troupe::internal
