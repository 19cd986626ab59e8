#pragma once

// Plain data as the bytes that it has in memory, for files that only machines of one job read.

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace troupe::internal {

/// Thrown for a file of the cache that is gone, or is not as it was written.
struct damaged_piece {};

/// A class that owns memory specialises this with `static auto of(auto& value)`, which ties its
/// members.
template <class Value>
struct archived_members;

/// Appends values to a string.
class archive_writer {
 public:
  explicit archive_writer(std::string& out) : out_(out) {}

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>)
      out_.append(reinterpret_cast<const char*>(&value), sizeof value);
    else
      std::apply(*this, archived_members<Value>::of(value));
  }

  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    out_ += text;
  }

  template <class Value>
  void put(const std::vector<Value>& values) {
    put(std::uint64_t{values.size()});
    if constexpr (std::is_trivially_copyable_v<Value>) {
      if (!values.empty())
        out_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value));
    } else {
      for (const Value& value : values)
        put(value);
    }
  }

  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value)
      put(*value);
  }

  std::string& out_;
};

/// Reads what an `archive_writer` wrote. Throws `damaged_piece` if the bytes run out.
class archive_reader {
 public:
  explicit archive_reader(std::string_view bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

 private:
  void copy_to(void* start, std::size_t bytes) {
    if (bytes > rest_.size())
      throw damaged_piece{};
    if (bytes > 0)
      std::memcpy(start, rest_.data(), bytes);
    rest_.remove_prefix(bytes);
  }

  std::size_t get_count() {
    std::uint64_t count = 0;
    get(count);
    if (count > rest_.size())
      throw damaged_piece{};
    return count;
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>)
      copy_to(&value, sizeof value);
    else
      std::apply(*this, archived_members<Value>::of(value));
  }

  void get(std::string& text) {
    text.resize(get_count());
    copy_to(text.data(), text.size());
  }

  template <class Value>
  void get(std::vector<Value>& values) {
    values.resize(get_count());
    if constexpr (std::is_trivially_copyable_v<Value>) {
      copy_to(values.data(), values.size() * sizeof(Value));
    } else {
      for (Value& value : values)
        get(value);
    }
  }

  template <class Value>
  void get(std::optional<Value>& value) {
    bool is_there = false;
    get(is_there);
    value.reset();
    if (is_there)
      get(value.emplace());
  }

  std::string_view rest_;
};

}  // namespace troupe::internal
