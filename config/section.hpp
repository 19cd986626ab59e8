#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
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

struct json_document;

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

  /// Refuses a document that is not an object.
  section(json_document document, std::string path);

  /// Parses JSON text. Relative paths in it start from `folder`.
  static section parse(std::string_view text, std::string path = {},
                       const std::filesystem::path& folder = {});

  /// Such as `model.layers[2]`.
  const std::string& path() const;

  /// Such as `model.layers[2].units`.
  std::string path_of(std::string_view key) const;

  /// Declares `key` as valid, and tells whether it is present.
  bool has(std::string_view key);

  /// Whether `--set KEY=null` named it though it was absent, for an owner that has a value of its
  /// own.
  bool is_removed(std::string_view key) const;

  /// For keys that take several forms. All are false if the key is absent.
  bool holds_list(std::string_view key);
  bool holds_text(std::string_view key);
  bool holds_object(std::string_view key);

  /// The keys that are present, sorted, for an object whose keys the user chooses.
  std::vector<std::string> keys() const;

  /// The elements of a list of mixed forms, or one value that stands for a list of one; none if the
  /// key is absent. Each is a section that holds its element under the empty key.
  std::vector<section> items(std::string_view key);

  bool boolean(std::string_view key, std::optional<bool> fallback = {});
  std::int64_t integer(std::string_view key, bounds<std::int64_t> allowed,
                       std::optional<std::int64_t> fallback = {});
  double number(std::string_view key, bounds<double> allowed, std::optional<double> fallback = {});
  std::string text(std::string_view key, std::optional<std::string> fallback = {});

  /// A list of texts, or one text that stands for a list of one.
  std::vector<std::string> texts(std::string_view key,
                                 std::optional<std::vector<std::string>> fallback = {});

  /// A positive duration, such as `"30s"`.
  duration time(std::string_view key, std::optional<duration> fallback = {});

  /// A positive count of bytes, as a number or as text such as `"256MB"`.
  std::uint64_t size(std::string_view key, std::optional<std::uint64_t> fallback = {});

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

  /// As `file`, for a list of paths or a single one.
  std::vector<std::filesystem::path> files(std::string_view key);

  /// A nested object; an empty one if the key is absent. It keeps its own record of what was
  /// read, so it needs its own `finish` and is no part of this one's `canonical`.
  section child(std::string_view key);

  /// A list of nested objects, each as from `child`.
  std::vector<section> children(std::string_view key);

  /// A copy that also has those keys of the JSON object `defaults` that this one lacks, at any
  /// depth.
  section with_defaults(std::string_view defaults) const;

  /// Declares `key` as valid, and refuses its absence.
  void require(std::string_view key);

  /// The error to throw for a value that breaks a rule of the owner's: `<path>.<key>: <reason>`.
  /// An empty key blames the object as a whole.
  error refuse(std::string_view key, std::string_view reason) const;

  /// Refuses any key that was never asked for, also in `--set KEY=null`, with the nearest valid
  /// name.
  void finish() const;

  /// The values that were read, fallbacks included and files left out, as compact JSON with
  /// sorted keys. Two spellings of the same options give the same text.
  std::string canonical() const;

  /// The whole object as JSON text, for a value with a parser of its own.
  std::string json_text() const;

 private:
  std::string why_missing(std::string_view key) const;

  /// Reads `key` by `convert(json, path)`, and records the result for `canonical`.
  template <class Value, class Convert>
  Value read(std::string_view key, std::optional<Value> fallback, Convert convert);

  std::shared_ptr<const json_document> document_;
  std::string path_;
  /// Every declared key, with its value as JSON if that belongs in `canonical`.
  std::map<std::string, std::string, std::less<>> declared_;
  /// If the whole object is absent, the error to give in place of any of its required keys'.
  std::string absence_;
};

}  // namespace troupe::internal
