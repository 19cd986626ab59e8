#include "config/section.hpp"

#include <algorithm>
#include <utility>

#include "config/json_text.hpp"
#include "config/json_values.hpp"
#include "config/names.hpp"
#include "config/paths.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// A job file's outermost object has no path.
std::string_view or_top_level(std::string_view path) {
  return path.empty() ? "top level" : path;
}

std::string element_path(std::string_view path, std::size_t index) {
  return fmt::format("{}[{}]", path, index);
}

/// The results of `convert(element, path)` for all of `list`.
template <class Convert>
auto convert_each(const json& list, std::string_view path, Convert convert) {
  std::vector<decltype(convert(list, path))> result;
  for (const auto& element : list)
    result.push_back(convert(element, element_path(path, result.size())));
  return result;
}

std::filesystem::path as_file(const json_document& entry, std::string_view path) {
  if (!entry.values.is_string())
    throw mismatch(entry.values, path, "a path in quotes");
  return resolve_path(entry.values.get<std::string>(), entry.folders.get<std::string>(), path);
}

void add_missing(json& values, json& folders, const json_document& defaults) {
  for (const auto& [key, value] : defaults.values.get_ref<const json::object_t&>()) {
    if (!values.contains(key)) {
      values[key] = value;
      folders[key] = defaults.folders.at(key);
    } else if (value.is_object() && values[key].is_object()) {
      add_missing(values[key], folders[key], defaults.member(key));
    }
  }
}

}  // namespace

section::section() : section(json_document(), {}) {}

section::section(json_document document, std::string path)
    : document_(std::make_shared<json_document>(std::move(document))), path_(std::move(path)) {
  if (!document_->values.is_object())
    throw mismatch(document_->values, or_top_level(path_), "an object");
}

section section::parse(std::string_view text, std::string path,
                       const std::filesystem::path& folder) {
  json_document document(parse_json(text, path.empty() ? "JSON text" : path, path), folder);
  return {std::move(document), std::move(path)};
}

const std::string& section::path() const {
  return path_;
}

std::string section::path_of(std::string_view key) const {
  return join_path(path_, key);
}

bool section::has(std::string_view key) {
  declared_.try_emplace(std::string(key));
  return document_->values.contains(key);
}

bool section::is_removed(std::string_view key) const {
  return !document_->values.contains(key) && document_->folders.contains(key);
}

bool section::holds_list(std::string_view key) {
  return has(key) && document_->values.at(key).is_array();
}

bool section::holds_text(std::string_view key) {
  return has(key) && document_->values.at(key).is_string();
}

bool section::holds_object(std::string_view key) {
  return has(key) && document_->values.at(key).is_object();
}

std::vector<std::string> section::keys() const {
  std::vector<std::string> result;
  for (const auto& member : document_->values.get_ref<const json::object_t&>())
    result.push_back(member.first);
  return result;
}

std::vector<section> section::items(std::string_view key) {
  std::vector<section> result;
  const auto add = [&](json_document element, std::string path) {
    json_document holder;
    holder.values[""] = std::move(element.values);
    holder.folders[""] = std::move(element.folders);
    result.emplace_back(std::move(holder), std::move(path));
  };
  if (holds_list(key)) {
    const auto list = document_->member(key);
    for (std::size_t index = 0; index < list.values.size(); ++index)
      add(list.element(index), element_path(path_of(key), index));
  } else if (has(key)) {
    add(document_->member(key), path_of(key));
  }
  return result;
}

std::string section::why_missing(std::string_view key) const {
  if (!absence_.empty())
    return absence_;
  // `finish` would find the typo, but the owner never gets that far.
  std::vector<std::string_view> unread;
  for (const auto& member : document_->values.get_ref<const json::object_t&>()) {
    if (!declared_.contains(member.first))
      unread.emplace_back(member.first);
  }
  if (const auto typo = nearest_name(key, unread))
    return fmt::format("{}: unknown key; did you mean \"{}\"? It is required", path_of(*typo), key);
  return fmt::format("{}: this required key is missing", path_of(key));
}

void section::require(std::string_view key) {
  if (!has(key))
    throw error(error_kind::bad_input, why_missing(key));
}

template <class Value, class Convert>
Value section::read(std::string_view key, std::optional<Value> fallback, Convert convert) {
  if (!fallback)
    require(key);
  Value result = has(key) ? convert(document_->values.at(key), path_of(key)) : std::move(*fallback);
  if constexpr (std::is_same_v<Value, duration>)
    declared_.find(key)->second = fmt::format("\"{}ns\"", result.count());
  else
    declared_.find(key)->second = to_text(result);
  return result;
}

bool section::boolean(std::string_view key, std::optional<bool> fallback) {
  return read(key, fallback, as_boolean);
}

std::int64_t section::integer(std::string_view key, bounds<std::int64_t> allowed,
                              std::optional<std::int64_t> fallback) {
  return read(key, fallback, [&](const json& value, std::string_view path) {
    return as_integer(value, path, allowed);
  });
}

double section::number(std::string_view key, bounds<double> allowed,
                       std::optional<double> fallback) {
  return read(key, fallback, [&](const json& value, std::string_view path) {
    return as_number(value, path, allowed);
  });
}

std::string section::text(std::string_view key, std::optional<std::string> fallback) {
  return read(key, std::move(fallback), as_text);
}

std::vector<std::string> section::texts(std::string_view key,
                                        std::optional<std::vector<std::string>> fallback) {
  return read(key, std::move(fallback), [](const json& value, std::string_view path) {
    return value.is_array() ? convert_each(value, path, as_text)
                            : std::vector{as_text(value, path)};
  });
}

duration section::time(std::string_view key, std::optional<duration> fallback) {
  return read(key, fallback, as_duration);
}

std::uint64_t section::size(std::string_view key, std::optional<std::uint64_t> fallback) {
  return read(key, fallback, [](const json& value, std::string_view path) -> std::uint64_t {
    if (value.is_string())
      return parse_size(value.get<std::string>(), path);
    if (!value.is_number())
      throw mismatch(value, path, R"(a size such as "256MB")");
    return as_integer(value, path, {.least = 1});
  });
}

std::string section::choice(std::string_view key, std::span<const std::string_view> names,
                            std::optional<std::string> fallback) {
  return read(key, std::move(fallback), [&](const json& value, std::string_view path) {
    auto name = as_text(value, path);
    if (std::find(names.begin(), names.end(), name) == names.end())
      throw bad_input("{}: unknown value \"{}\"; {}", path, excerpt(name),
                      suggest_name(name, names));
    return name;
  });
}

std::vector<std::int64_t> section::integers(std::string_view key, std::size_t count,
                                            bounds<std::int64_t> allowed,
                                            std::optional<std::vector<std::int64_t>> fallback) {
  const auto convert = [&](const json& value, std::string_view path) {
    return as_integer(value, path, allowed);
  };
  return read(key, std::move(fallback), [&](const json& value, std::string_view path) {
    if (value.is_number())
      return std::vector<std::int64_t>(count, convert(value, path));
    if (!value.is_array() || value.size() != count)
      throw mismatch(value, path, fmt::format("an integer or a list of {} integers", count));
    return convert_each(value, path, convert);
  });
}

std::vector<double> section::numbers(std::string_view key, std::size_t count,
                                     bounds<double> allowed,
                                     std::optional<std::vector<double>> fallback) {
  const auto convert = [&](const json& value, std::string_view path) {
    return as_number(value, path, allowed);
  };
  return read(key, std::move(fallback), [&](const json& value, std::string_view path) {
    if (!value.is_array() || value.size() != count)
      throw mismatch(value, path, fmt::format("a list of {} numbers", count));
    return convert_each(value, path, convert);
  });
}

std::filesystem::path section::file(std::string_view key) {
  require(key);
  return as_file(document_->member(key), path_of(key));
}

std::vector<std::filesystem::path> section::files(std::string_view key) {
  if (!holds_list(key))
    return {file(key)};
  const auto list = document_->member(key);
  std::vector<std::filesystem::path> result;
  for (std::size_t index = 0; index < list.values.size(); ++index)
    result.push_back(as_file(list.element(index), element_path(path_of(key), index)));
  return result;
}

section section::child(std::string_view key) {
  if (has(key))
    return {document_->member(key), path_of(key)};
  section absent(json_document(), path_of(key));
  absent.absence_ = why_missing(key);
  return absent;
}

std::vector<section> section::children(std::string_view key) {
  require(key);
  const auto list = document_->member(key);
  if (!list.values.is_array())
    throw mismatch(list.values, path_of(key), "a list of objects");
  std::vector<section> result;
  for (std::size_t index = 0; index < list.values.size(); ++index)
    result.emplace_back(list.element(index), element_path(path_of(key), index));
  return result;
}

section section::with_defaults(std::string_view defaults) const {
  json_document document = *document_;
  add_missing(document.values, document.folders, *parse(defaults).document_);
  section completed(std::move(document), path_);
  completed.declared_ = declared_;
  return completed;
}

error section::refuse(std::string_view key, std::string_view reason) const {
  return bad_input("{}: {}", or_top_level(path_of(key)), reason);
}

void section::finish() const {
  for (const auto& member : document_->folders.get_ref<const json::object_t&>()) {
    if (declared_.contains(member.first))
      continue;
    std::vector<std::string_view> valid;
    for (const auto& entry : declared_)
      valid.emplace_back(entry.first);
    throw refuse(member.first, "unknown key; " + suggest_name(member.first, valid));
  }
}

std::string section::json_text() const {
  return document_->values.dump();
}

std::string section::canonical() const {
  std::string members;
  for (const auto& [key, value] : declared_) {
    if (!value.empty())
      members += fmt::format("{}{}:{}", members.empty() ? "" : ",", to_text(key), value);
  }
  return "{" + members + "}";
}

}  // namespace troupe::internal
