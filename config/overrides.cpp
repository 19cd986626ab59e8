#include "config/overrides.hpp"

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/error.hpp"
#include "config/json_values.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

std::optional<std::size_t> as_index(std::string_view text) {
  std::size_t index = 0;
  const auto* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, index);
  if (parsed.ec != std::errc{} || parsed.ptr != end)
    return {};
  return index;
}

/// `a.b[1].c` gives a, b, 1, c. A malformed key gives nothing.
std::vector<std::string> split_key(std::string_view key) {
  std::vector<std::string> parts;
  for (;;) {
    const auto name = key.substr(0, key.find_first_of(".[]"));
    if (name.empty())
      return {};
    parts.emplace_back(name);
    key.remove_prefix(name.size());
    while (key.starts_with('[')) {
      const auto close = key.find(']');
      if (close == std::string_view::npos || !as_index(key.substr(1, close - 1)))
        return {};
      parts.emplace_back(key.substr(1, close - 1));
      key.remove_prefix(close + 1);
    }
    if (key.empty())
      return parts;
    if (!key.starts_with('.'))
      return {};
    key.remove_prefix(1);
  }
}

json parse_value(std::string_view text, std::string_view key) {
  // Comments do not count here, or the path `2024//data` would be read as a number.
  return json::accept(text) ? parse_json(text, "--set", key) : json(text);
}

/// Puts a value at the end of a dotted key, making objects on the way, or removes what is there.
struct edit {
  /// Begins every error.
  std::string source;
  bool removes = false;
  /// Whether a key that is to be removed, and is absent, is left as a null.
  bool marks_absence = false;

  void apply(json& node, const std::string& path, std::span<const std::string> parts,
             const json& value) const {
    if (parts.empty())
      node = value;
    else if (node.is_array())
      apply_to_list(node, path, parts, value);
    else if (node.is_object() || node.is_null())
      apply_to_object(node, path, parts, value);
    else
      throw bad_input("{}: {} is {}, which has no parts to set", source, path, describe(node));
  }

  void apply_to_list(json& list, const std::string& path, std::span<const std::string> parts,
                     const json& value) const {
    const auto index = as_index(parts.front());
    const bool appends = index == list.size() && !removes;
    if (!index || (*index >= list.size() && !appends))
      throw bad_input("{}: {} is {}, indexed from 0, so it has no item \"{}\"", source, path,
                      describe(list), excerpt(parts.front()));
    if (removes && parts.size() == 1)
      list.erase(*index);
    else
      apply(list[*index], fmt::format("{}[{}]", path, *index), parts.subspan(1), value);
  }

  void apply_to_object(json& object, const std::string& path, std::span<const std::string> parts,
                       const json& value) const {
    const auto& key = parts.front();
    if (removes && (!object.contains(key) || (marks_absence && object[key].is_null()))) {
      if (marks_absence)
        object[key] = nullptr;
      return;
    }
    if (removes && parts.size() == 1)
      object.erase(key);
    else
      apply(object[key], join_path(path, key), parts.subspan(1), value);
  }
};

}  // namespace

void apply_setting(json_document& job, std::string_view setting) {
  const auto equals = setting.find('=');
  const auto key = setting.substr(0, equals);
  const auto parts = split_key(key);
  if (equals == std::string_view::npos || parts.empty() || parts.size() > most_json_depth)
    throw bad_input("--set {}: expected dotted.key=VALUE, as in model.layers[1].units=64",
                    excerpt(setting));
  const json_document value(parse_value(setting.substr(equals + 1), key), {});
  edit change{fmt::format("--set {}", excerpt(key)), value.values.is_null()};
  change.apply(job.values, {}, parts, value.values);
  change.marks_absence = true;
  change.apply(job.folders, {}, parts, value.folders);
}

void replace_cluster(json_document& job, const std::filesystem::path& file) {
  const auto text = read_json_text(file, "cluster file");
  json_document cluster(parse_json(text, file.string(), {}), file.parent_path());
  if (cluster.values.contains("cluster")) {
    if (cluster.values.size() > 1)
      throw bad_input("{}: a cluster file holds the cluster section and nothing beside it",
                      file.string());
    cluster = cluster.member("cluster");
  }
  if (!cluster.values.is_object())
    throw mismatch(cluster.values, file.string(), "an object");
  job.values["cluster"] = std::move(cluster.values);
  job.folders["cluster"] = std::move(cluster.folders);
}

}  // namespace troupe::internal
