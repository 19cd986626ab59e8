#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.hpp"

namespace troupe::internal {

using duration = std::chrono::nanoseconds;

/// An inclusive range of allowed values.
template <class Number>
struct bounds {
  Number least = std::numeric_limits<Number>::lowest();
  Number most = std::numeric_limits<Number>::max();
};

/// One JSON object of a job file, with its dotted path for error messages.
///
/// Whoever owns the object (a layer, an optimizer, a data format) declares its options by reading
/// them, and then calls `finish`. A getter without a fallback requires its key. Every error is
/// `bad_input` and begins with the key's full path. A copy shares the document, and keeps its own
/// record of what was read.
class section {
 public:
  /// An empty object.
  section();

  /// Parses JSON text. Relative paths in it start from `folder`.
  static section parse(std::string_view text, std::string path = {},
                       const std::filesystem::path& folder = {});

  /// Such as `model.layers[2]`.
  const std::string& path() const;

  /// Declares `key` as valid, and tells whether it is present.
  bool has(std::string_view key);

  bool boolean(std::string_view key, std::optional<bool> fallback = {});
  std::int64_t integer(std::string_view key, bounds<std::int64_t> allowed,
                       std::optional<std::int64_t> fallback = {});
  double number(std::string_view key, bounds<double> allowed, std::optional<double> fallback = {});
  std::string text(std::string_view key, std::optional<std::string> fallback = {});

  /// One of `names`. Any other value is refused with the nearest name.
  std::string choice(std::string_view key, std::span<const std::string_view> names,
                     std::optional<std::string> fallback = {});

  /// A list of `count` integers, or one integer that stands for all of them.
  std::vector<std::int64_t> integers(std::string_view key, std::size_t count,
                                     bounds<std::int64_t> allowed,
                                     std::optional<std::vector<std::int64_t>> fallback = {});

  /// A list of exactly `count` numbers.
  std::vector<double> numbers(std::string_view key, std::size_t count, bounds<double> allowed,
                              std::optional<std::vector<double>> fallback = {});

  /// An absolute path, with `${NAME}` expanded. The file need not exist.
  std::filesystem::path file(std::string_view key);

  /// A nested object; an empty one if the key is absent.
  section child(std::string_view key);

  /// The error to throw for a value that breaks a rule of the owner's: `<path>.<key>: <reason>`.
  /// An empty key blames the object as a whole.
  error refuse(std::string_view key, std::string_view reason) const;

  /// Refuses any key that was never asked for, with the nearest valid name.
  void finish() const;

  /// The values that were read, fallbacks included and files left out, as compact JSON with
  /// sorted keys. Two spellings of the same options give the same text.
  std::string canonical() const;

 private:
  struct document;
  std::shared_ptr<const document> document_;
};

}  // namespace troupe::internal
