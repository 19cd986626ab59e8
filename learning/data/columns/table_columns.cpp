#include "learning/data/columns/table_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {
namespace {

namespace column_keys {
constexpr const either_option& one = one_column_option;

constexpr auto from = with_key("from", "The first.", one);
constexpr auto to = with_key("to", "The last, which is included.", one);
constexpr auto range = shared_as(
    "column_range",
    object_option{
        "", "Neighbouring columns. Both ends are names, or both are indices.", {from, to}});

constexpr either_option one_or_range{"", "", {one, range}};
constexpr auto several = shared_as(
    "columns",
    list_option{"", "Names, indices and ranges.", one_or_range, optional_key, {.or_single = true}});

constexpr list_option label{
    "label",
    "The label's column, or a list of them for several tasks. Required if the loss needs labels.",
    one,
    optional_key,
    {.or_single = true, .length = {1, most_labels}}};
constexpr auto weight =
    with_key("weight", "A column of row weights, 0 or more.", one, optional_key);
constexpr auto group =
    with_key("group", "The column, such as the user, over which grouped metrics are averaged.", one,
             optional_key);
constexpr auto numeric =
    with_key("numeric", "The columns of the source numeric.", several, optional_key);
constexpr auto categorical = with_key(
    "categorical", "The columns of the source categorical. Each is a field with one key a row.",
    several, optional_key);
}  // namespace column_keys

/// Those that a model holds.
constexpr std::array single_roles{column_role::label, column_role::weight, column_role::group};
constexpr std::array listed_roles{column_role::numeric, column_role::categorical};
constexpr std::array stored_roles{column_role::label, column_role::weight, column_role::group,
                                  column_role::numeric, column_role::categorical};

std::size_t read_index(section& owner, std::string_view key) {
  return owner.integer(key, column_index_option.allowed);
}

std::string read_name(section& owner, std::string_view key) {
  std::string name(trim(owner.text(key)));
  if (name.empty())
    throw owner.refuse(key, "a column's name cannot be empty; give its index instead");
  return name;
}

void read_range(section range, column_role role, std::vector<column>& out) {
  column first = column::from_job(range, column_keys::from, role);
  if (first.index) {
    const std::size_t last = read_index(range, column_keys::to);
    if (last < *first.index)
      throw range.refuse(column_keys::to, "comes before \"from\"; swap them");
    for (std::size_t index = *first.index; index <= last; ++index)
      out.push_back({role, {}, index});
  } else {
    first.last_name = read_name(range, column_keys::to);
    out.push_back(std::move(first));
  }
  range.finish();
}

/// A role other than the label's has one column.
std::vector<column> read_single_role(section& data, column_role role) {
  const std::string_view key = column{role}.key();
  if (role != column_role::label || !data.holds_list(key))
    return {column::from_job(data, key, role)};
  std::vector<section> items = data.items(key);
  if (items.empty())
    throw data.refuse(key, "the list is empty; name the label's column");
  if (items.size() > most_labels)
    throw data.refuse(key, fmt::format("lists more than the limit of {} labels", most_labels));
  std::vector<column> listed;
  listed.reserve(items.size());
  for (section& item : items)
    listed.push_back(column::from_job(item, {}, role));
  return listed;
}

void require_few(std::size_t count) {
  if (count > most_columns)
    throw bad_input("data: a model may read at most {} columns", most_columns);
}

/// A column may feed several features, but none if it is the label or the weight.
bool exclude_each_other(const column& first, const column& second) {
  if (first.is_target())
    return second.is_target() || second.is_input();
  return first.role == second.role && std::ranges::count(listed_roles, first.role) > 0;
}

}  // namespace

constinit const option_group column_options{column_keys::label, column_keys::weight,
                                            column_keys::group, column_keys::numeric,
                                            column_keys::categorical};

column column::from_job(section& owner, std::string_view key, column_role role) {
  if (owner.holds_text(key))
    return {role, read_name(owner, key)};
  return {role, {}, read_index(owner, key)};
}

column column::from_saved(section entry, column_role role) {
  column result{role};
  if (entry.has("name"))
    result.name = read_name(entry, "name");
  if (entry.has("index") || result.name.empty())
    result.index = read_index(entry, "index");
  entry.finish();
  return result;
}

std::string column::to_json() const {
  std::vector<std::string> members;
  if (!name.empty())
    members.push_back("\"name\":" + json_string(name));
  if (index)
    members.push_back(fmt::format("\"index\":{}", *index));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string_view column::key() const {
  // In the order of `column_role`.
  static constexpr std::array<std::string_view, 8> keys{
      column_keys::label, column_keys::weight,  column_keys::group,       "split.by",
      "features",         column_keys::numeric, column_keys::categorical, "features"};
  return keys.at(static_cast<std::size_t>(role));
}

bool column::is_same(const column& other) const {
  if (!name.empty() && !other.name.empty())
    return fold_name(name) == fold_name(other.name);
  return index && index == other.index;
}

std::vector<std::string> label_titles(section& data) {
  std::vector<std::string> titles;
  for (const column& each : read_single_role(data, column_role::label))
    titles.push_back(each.title());
  return titles;
}

table_columns table_columns::from_job(section& data, bool reads_label) {
  table_columns result;
  for (const column_role role : single_roles) {
    const std::string_view key = column{role}.key();
    // The label's key is valid even where the loss needs no labels.
    if (const bool is_given = data.has(key); role == column_role::label ? reads_label : is_given)
      result.add(read_single_role(data, role));
  }
  for (const column_role role : listed_roles) {
    for (section& item : data.items(column{role}.key())) {
      if (item.holds_object({}))
        read_range(item.child({}), role, result.all);
      else
        result.all.push_back(column::from_job(item, {}, role));
      require_few(result.all.size());
    }
  }
  return result;
}

table_columns table_columns::from_saved(section& saved, std::size_t label_count) {
  table_columns result;
  for (const column_role role : stored_roles) {
    for (section& item : saved.items(column{role}.key()))
      result.all.push_back(column::from_saved(item.child({}), role));
  }
  if (result.with_role(column_role::label).size() != label_count ||
      result.with_role(column_role::weight).size() > 1 ||
      result.with_role(column_role::group).size() > 1)
    throw saved.refuse(
        {}, "needs a column for each label, and at most one each for weights and groups");
  result.width = saved.integer("width", {0, most_columns}, 0);
  result.has_row_numbers = saved.boolean("row_numbers", false);
  return result;
}

void table_columns::add(const std::vector<column>& added) {
  all.insert(all.end(), added.begin(), added.end());
  std::ranges::stable_sort(all, {}, &column::role);
}

void table_columns::check(std::string_view owner) const {
  require_few(all.size());
  if (inputs().empty()) {
    throw bad_input(
        "{}: names no column for the model to read; list some under \"numeric\", "
        "\"categorical\" or \"features\"",
        owner);
  }
  std::map<std::pair<bool, std::string>, const column*> seen;
  for (const column& each : all) {
    const column*& last = seen[{each.name.empty(), fold_name(each.title())}];
    if (last != nullptr && exclude_each_other(*last, each)) {
      throw bad_input("data.{}: column \"{}\" is in data.{} already; list it once", each.key(),
                      excerpt(each.title()), last->key());
    }
    if (last == nullptr || !last->is_target())
      last = &each;
  }
}

void table_columns::bind(std::span<const std::string> names, bool from_header,
                         reading_rules rules) {
  const name_index lookup(names);
  const auto place_of = [&](const column& each, const std::string& name) {
    if (const auto place = lookup.find(name))
      return *place;
    throw bad_input("data.{}: {} has {}", each.key(), from_header ? "the file" : "data.columns",
                    no_such_column(name, names));
  };
  // A header's spelling must not reach the model.
  const auto name_at = [&](std::size_t place) {
    if (place < names.size() && !names[place].empty() && !lookup.is_repeated(names[place]))
      return from_header ? fold_name(names[place], rules) : names[place];
    if (!from_header && !names.empty())
      throw bad_input("data.columns: gives the column with index {} no name of its own", place);
    return std::string();
  };
  for (column& each : std::exchange(all, {})) {
    if (each.last_name.empty()) {
      if (each.index)
        each.name = name_at(*each.index);
      else if (!from_header)
        place_of(each, each.name);
      if (!from_header && !names.empty())
        each.index.reset();
      all.push_back(std::move(each));
      continue;
    }
    const std::size_t first = place_of(each, each.name);
    const std::size_t last = place_of(each, each.last_name);
    if (last < first)
      throw bad_input("data.{}: \"{}\" comes before \"{}\"; swap \"from\" and \"to\"", each.key(),
                      excerpt(each.last_name), excerpt(each.name));
    for (std::size_t place = first; place <= last; ++place) {
      all.push_back({each.role, name_at(place)});
      if (all.back().name.empty())
        all.back().index = place;
    }
    require_few(all.size());
  }
  check("data");
}

void table_columns::adopt_names(const table_columns& earlier) {
  std::multimap<std::string, const column*> by_title;
  const auto titles_of = [](const column& each) {
    return std::array{fold_name(each.name), each.index ? std::to_string(*each.index) : ""};
  };
  for (const column& old : earlier.inputs()) {
    for (const std::string& title : titles_of(old)) {
      if (!title.empty() && old.role != column_role::feature)
        by_title.emplace(title, &old);
    }
  }
  const auto find_old = [&](const column& each) -> const column* {
    for (const std::string& title : titles_of(each)) {
      for (auto [old, end] = by_title.equal_range(title); old != end; ++old) {
        if (old->second->role == each.role && each.is_same(*old->second))
          return old->second;
      }
    }
    return nullptr;
  };
  for (column& each : all) {
    if (const column* const old = find_old(each))
      each.name = old->name;
  }
}

void table_columns::require_same_places(const table_columns& earlier) const {
  const auto label = with_role(column_role::label);
  const auto before = earlier.with_role(column_role::label);
  if (const auto [now, then] = std::ranges::mismatch(label, before, &column::is_same);
      now != label.end() && then != before.end()) {
    throw bad_input(
        "data.label: is \"{}\", but the run that this one continues predicts \"{}\"; keep that "
        "column, or use train.init_from to learn another label from its weights",
        excerpt(now->title()), excerpt(then->title()));
  }
  if (has_row_numbers && !earlier.has_row_numbers && earlier.width != 0 && width > earlier.width &&
      std::ranges::any_of(earlier.all, [](const column& each) { return each.name.empty(); })) {
    throw bad_input(
        "data.train: its first column holds row numbers, which the run that this one continues had "
        "not, so every column would be read one place off; remove it (in pandas, with "
        "index=False)");
  }
}

void table_columns::replace_targets(section& settings) {
  const std::size_t label_count = std::max<std::size_t>(with_role(column_role::label).size(), 1);
  if (settings.has(column_keys::label) && label_titles(settings).size() != label_count) {
    throw settings.refuse(column_keys::label,
                          fmt::format("the model has {}; name a column for each, in their order",
                                      count_of(label_count, "label")));
  }
  trained_targets = targets();
  for (const column_role role : single_roles) {
    const std::string_view key = column{role}.key();
    const bool is_given = settings.has(key);
    if (is_given || (role == column_role::group && settings.is_removed(key)))
      std::erase_if(all, [role](const column& each) { return each.role == role; });
    if (is_given)
      add(read_single_role(settings, role));
    const auto weight = std::ranges::find(all, column_role::weight, &column::role);
    if (role == column_role::weight && !is_given && weight != all.end())
      weight->need = settings.is_removed(key) ? column_need::unused : column_need::if_present;
  }
  check("data");
}

std::string table_columns::to_json() const {
  std::string members;
  for (const column_role role : stored_roles) {
    std::vector<std::string> entries(with_role(role).size());
    std::ranges::transform(with_role(role), entries.begin(), &column::to_json);
    if (!entries.empty())
      members += fmt::format(",\"{}\":[{}]", column{role}.key(), fmt::join(entries, ","));
  }
  if (width != 0)
    members += fmt::format(",\"width\":{}", width);
  return has_row_numbers ? members + R"(,"row_numbers":true)" : members;
}

std::span<const column> table_columns::with_role(column_role role) const {
  return {std::ranges::lower_bound(all, role, {}, &column::role),
          std::ranges::upper_bound(all, role, {}, &column::role)};
}

std::span<const column> table_columns::inputs() const {
  return {std::ranges::lower_bound(all, column_role::numeric, {}, &column::role), all.end()};
}

std::vector<column> table_columns::targets() const {
  return {all.begin(), std::ranges::partition_point(all, &column::is_target)};
}

}  // namespace troupe::internal
