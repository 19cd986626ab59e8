#include "learning/data/object_globs.hpp"

#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "learning/data/glob_rules.hpp"

namespace troupe::internal {
namespace {

std::vector<std::string> names_in_key(std::string_view text) {
  return absl::StrSplit(absl::string_view(text.data(), text.size()), '/');
}

std::string_view without_last_slash(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0));
}

/// Amazon EMR marks a folder by such an object beside it.
bool is_emr_marker(const object_info& object) {
  return object.size == 0 && object.key.ends_with("_$folder$");
}

/// Drops each empty object that only marks the folder of its name. It must come just before that.
void drop_folder_markers(std::vector<object_info>& objects) {
  std::vector<object_info> kept;
  for (object_info& each : objects) {
    if (!kept.empty() && kept.back().size == 0 && each.key.starts_with(kept.back().key + '/'))
      kept.pop_back();
    kept.push_back(std::move(each));
  }
  objects = std::move(kept);
}

/// Adds the files and folders in `folder` that one part of a pattern matches.
void add_matching_entries(const object_store& store, const std::string& folder,
                          const std::string& part, std::vector<object_info>& out) {
  std::vector<object_info> entries =
      store.list(folder + part.substr(0, part.find_first_of("*?[\\")), list_depth::one_level);
  const auto name_of = [&folder](const object_info& entry) {
    return std::string(without_last_slash(std::string_view(entry.key).substr(folder.size())));
  };
  const bool is_literal = !has_wildcards(part) || std::ranges::any_of(entries, [&](auto& entry) {
    return name_of(entry) == part;
  });
  const bytewise_matching locale;
  for (object_info& entry : entries) {
    const std::string name = name_of(entry);
    if (is_literal
            ? name == part
            : !name.empty() && (!is_hidden_name(name) || is_hidden_name(part)) &&
                  !is_emr_marker(entry) && ::fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0)
      out.push_back(std::move(entry));
  }
}

/// A part at a time, so that `*.csv` does not list all that lies in the folders beside them.
std::vector<object_info> entries_matching(const object_store& store, std::string_view pattern) {
  std::vector<object_info> found(1);
  const std::vector<std::string> parts = names_in_key(pattern);
  for (const std::string& part : parts) {
    for (const object_info& folder : std::exchange(found, {})) {
      if (!is_folder_entry(folder))
        continue;
      if (has_wildcards(part) || &part == &parts.back())
        add_matching_entries(store, folder.key, part, found);
      else
        found.push_back({.key = folder.key + part + '/'});
    }
  }
  std::ranges::stable_sort(found, {},
                           [](const object_info& entry) { return without_last_slash(entry.key); });
  drop_folder_markers(found);
  return found;
}

/// Whether a walk through the folder would reach the object. It refuses a Delta Lake table that it
/// would meet on the way.
bool is_reached(const object_store& store, const std::string& folder, const object_info& object) {
  std::string reached = folder;
  for (const std::string& name : names_in_key(std::string_view(object.key).substr(folder.size()))) {
    if (name == delta_log_name && reached.size() + name.size() < object.key.size())
      throw refuse_delta_table(store.location(without_last_slash(reached)));
    if (is_hidden_name(name))
      return false;
    reached.append(name).push_back('/');
  }
  return !is_folder_entry(object) && !is_emr_marker(object);
}

void add_objects_in(const object_store& store, const std::string& folder,
                    std::vector<object_info>& out) {
  std::vector<object_info> objects = store.list(folder);
  std::erase_if(objects, [&](auto& object) { return !is_reached(store, folder, object); });
  // A walk has `a/b` before `a.csv`, and S3 has it after.
  const auto rank = [](char byte) { return byte == '/' ? -1 : static_cast<unsigned char>(byte); };
  std::ranges::sort(objects, [&rank](const object_info& one, const object_info& other) {
    return std::ranges::lexicographical_compare(one.key, other.key, {}, rank, rank);
  });
  drop_folder_markers(objects);
  std::ranges::move(objects, std::back_inserter(out));
}

}  // namespace

std::vector<object_info> matching_objects(const object_store& store, std::string_view pattern) {
  std::vector<object_info> entries;
  if (has_wildcards(pattern))
    entries = entries_matching(store, pattern);
  else if (std::optional<object_info> found = object_path(store, std::string(pattern)).look_up())
    entries.push_back(std::move(*found));
  std::vector<object_info> objects;
  for (object_info& entry : entries) {
    if (is_folder_entry(entry))
      add_objects_in(store, entry.key, objects);
    else
      objects.push_back(std::move(entry));
  }
  return objects;
}

}  // namespace troupe::internal
