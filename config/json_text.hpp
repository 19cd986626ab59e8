#pragma once

// Few files outside config/ include this header, since nlohmann/json.hpp is slow to compile.

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace troupe::internal {

using json = nlohmann::json;

/// Copying and printing JSON recurse, so its depth must be bounded.
constexpr std::size_t most_json_depth = 64;
constexpr std::size_t most_json_bytes = std::size_t{16} << 20;

/// JSON that knows where each of its parts was written, so that relative paths can start there.
struct json_document {
  /// An empty object.
  json_document();

  /// An empty `folder` is the working directory.
  json_document(json content, const std::filesystem::path& folder);

  /// A copy of the value under `key` of an object.
  json_document member(std::string_view key) const;

  /// A copy of the value at `index` of a list.
  json_document element(std::size_t index) const;

  json values;
  /// Has the objects and lists of `values`, and an absolute folder in place of every other value.
  /// It also has a null for each key that `--set` removed though it was absent.
  json folders;
};

/// Reads a file that is to hold JSON. Errors call it `what`, such as "job file".
std::string read_json_text(const std::filesystem::path& file, std::string_view what);

/// Parses UTF-8 JSON with comments and an optional byte order mark. Syntax errors begin with
/// `source:line:column`. A repeated key is refused with its dotted path below `path`.
json parse_json(std::string_view text, std::string_view source, std::string_view path);

/// `path.key`, or just one of them if the other is empty.
std::string join_path(std::string_view path, std::string_view key);

/// Compact JSON. Bytes that are not UTF-8, which a command line can hold, are replaced.
std::string to_text(const json& value);

/// For messages: `an object`, `a list of 3`, `the text "abc"`, `1.5`.
std::string describe(const json& value);

}  // namespace troupe::internal
