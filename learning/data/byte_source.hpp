#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace troupe::internal {

/// Bytes that are read once, from start to end. Errors are `bad_input` and name the file.
class byte_source {
 public:
  explicit byte_source(std::string name) : name_(std::move(name)) {}
  byte_source(const byte_source&) = delete;
  byte_source& operator=(const byte_source&) = delete;
  virtual ~byte_source() = default;

  const std::string& name() const { return name_; }

  /// The next bytes, which stay unread: at least two, unless the source ends first.
  std::span<const std::byte> peek();
  void skip(std::size_t count) { unread_ = unread_.subspan(count); }

  /// Reads at least one byte, unless the source has ended.
  std::size_t read_some(std::span<std::byte> out);

  /// Whether `read_some` would return without waiting for a writer, after waiting up to `patience`.
  bool is_ready(std::chrono::milliseconds patience) const {
    return !unread_.empty() || ended_ || can_produce(patience);
  }

 private:
  /// As `read_some`. Once it has returned 0, it is not called again.
  virtual std::size_t produce(std::span<std::byte> out) = 0;
  virtual bool can_produce(std::chrono::milliseconds /*patience*/) const { return true; }

  std::size_t produce_until_ended(std::span<std::byte> out);

  std::string name_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(std::size_t{64} << 10U);
  std::span<const std::byte> unread_;
  bool ended_ = false;
};

}  // namespace troupe::internal
