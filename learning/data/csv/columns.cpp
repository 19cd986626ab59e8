#include "learning/data/csv/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "config/names.hpp"
#include "learning/base/json_string.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/csv/cells.hpp"
#include "learning/data/csv/column_names.hpp"

namespace troupe::internal {
namespace {

namespace column_keys {
constexpr integer_option index{"", "", {0, most_columns - 1}};
constexpr auto one = shared_as(
    "column", either_option{"", "A column's name, or its index from 0.", {any_text, index}});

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

constexpr auto label =
    with_key("label", "The label's column. Required if the loss needs labels.", one, optional_key);
constexpr auto weight =
    with_key("weight", "A column of row weights, 0 or more.", one, optional_key);
constexpr auto numeric =
    with_key("numeric", "The columns of the source numeric.", several, optional_key);
constexpr auto categorical = with_key(
    "categorical", "The columns of the source categorical. Each is a field with one key a row.",
    several, optional_key);
}  // namespace column_keys

constexpr std::array roles{column_role::label, column_role::weight, column_role::numeric,
                           column_role::categorical};

std::size_t read_index(section& owner, std::string_view key) {
  return owner.integer(key, column_keys::index.allowed);
}

std::string read_name(section& owner, std::string_view key) {
  std::string name(trim(owner.text(key)));
  if (name.empty())
    throw owner.refuse(key, "a column's name cannot be empty; give its index instead");
  return name;
}

column read_column(section& owner, std::string_view key, column_role role) {
  if (owner.holds_text(key))
    return {role, read_name(owner, key)};
  return {role, {}, read_index(owner, key)};
}

void read_range(section range, column_role role, std::vector<column>& out) {
  column first = read_column(range, column_keys::from, role);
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

void require_few(std::size_t count) {
  if (count > most_columns)
    throw bad_input("data: a model may read at most {} columns", most_columns);
}

void require_inputs(const table_columns& columns, std::string_view owner) {
  require_few(columns.all.size());
  if (columns.all.empty() || !columns.all.back().is_input()) {
    throw bad_input(
        "{}: names no column for the model to read; list some under \"numeric\" or "
        "\"categorical\"",
        owner);
  }
}

/// A column may be both numeric and categorical, but have no other two uses.
void refuse_repeats(const std::vector<column>& columns) {
  std::map<std::pair<bool, std::string>, const column*> seen;
  for (const column& each : columns) {
    const column*& last = seen[{each.name.empty(), fold_name(each.title())}];
    if (last != nullptr && (!last->is_input() || last->role == each.role)) {
      throw bad_input("data.{}: column \"{}\" is in data.{} already; list it once", each.key(),
                      excerpt(each.title()), last->key());
    }
    last = &each;
  }
}

bool is_same_column(const column& one, const column& other) {
  if (!one.name.empty() && !other.name.empty())
    return fold_name(one.name) == fold_name(other.name);
  return one.index && one.index == other.index;
}

std::string column_json(const column& each) {
  std::vector<std::string> members;
  if (!each.name.empty())
    members.push_back("\"name\":" + json_string(each.name));
  if (each.index)
    members.push_back(fmt::format("\"index\":{}", *each.index));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace

// In the order of `column_role`.
constinit const option_group column_options{column_keys::label, column_keys::weight,
                                            column_keys::numeric, column_keys::categorical};

std::string_view column::key() const {
  return column_options.members.begin()[static_cast<std::size_t>(role)]->key;
}

table_columns table_columns::from_job(section& data, bool reads_label) {
  table_columns result;
  // The key is valid even where the loss needs no labels.
  data.has(column_keys::label);
  if (reads_label)
    result.all.push_back(read_column(data, column_keys::label, column_role::label));
  if (data.has(column_keys::weight))
    result.all.push_back(read_column(data, column_keys::weight, column_role::weight));
  for (const column_role role : std::span{roles}.subspan(2)) {
    for (section& item : data.items(column{role}.key())) {
      if (item.holds_object({}))
        read_range(item.child({}), role, result.all);
      else
        result.all.push_back(read_column(item, {}, role));
      require_few(result.all.size());
    }
  }
  if (result.all.empty())
    require_inputs(result, "data");
  return result;
}

table_columns table_columns::from_saved(section& saved, bool reads_label) {
  table_columns result;
  for (const column_role role : roles) {
    for (section& item : saved.items(column{role}.key())) {
      section entry = item.child({});
      column& added = result.all.emplace_back(column{role});
      if (entry.has("name"))
        added.name = read_name(entry, "name");
      if (entry.has("index") || added.name.empty())
        added.index = read_index(entry, "index");
      entry.finish();
    }
  }
  if (result.with_role(column_role::label).size() != (reads_label ? 1U : 0U) ||
      result.with_role(column_role::weight).size() > 1)
    throw saved.refuse({}, "needs one label column, and at most one for weights");
  require_inputs(result, saved.path());
  refuse_repeats(result.all);
  result.width = saved.integer("width", {0, most_columns}, 0);
  result.has_row_numbers = saved.boolean("row_numbers", false);
  return result;
}

void table_columns::bind(std::span<const std::string> names, bool from_header,
                         reading_rules rules) {
  const name_index lookup(names);
  const auto place_of = [&](const column& each, const std::string& name) {
    if (const auto place = lookup.find(name))
      return *place;
    throw bad_input("data.{}: data.columns has {}", each.key(), no_such_column(name, names));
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
    if (each.index) {
      all.push_back({each.role, name_at(*each.index),
                     from_header || names.empty() ? each.index : std::nullopt});
      continue;
    }
    const std::size_t first = place_of(each, each.name);
    const std::size_t last = each.last_name.empty() ? first : place_of(each, each.last_name);
    if (last < first)
      throw bad_input("data.{}: \"{}\" comes before \"{}\"; swap \"from\" and \"to\"", each.key(),
                      excerpt(each.last_name), excerpt(each.name));
    for (std::size_t place = first; place <= last; ++place) {
      all.push_back({each.role, each.last_name.empty() ? each.name : name_at(place)});
      if (all.back().name.empty())
        all.back().index = place;
    }
    require_few(all.size());
  }
  require_inputs(*this, "data");
  refuse_repeats(all);
}

void table_columns::keep_inputs(const table_columns& earlier) {
  for (const column_role role : std::span{roles}.subspan(2)) {
    const auto before = earlier.with_role(role);
    const auto now = with_role(role);
    if (now.size() != before.size()) {
      throw bad_input(
          "data.{}: has {} columns, but the run that this one continues has {}; keep "
          "its columns",
          column{role}.key(), now.size(), before.size());
    }
    for (std::size_t place = 0; place < now.size(); ++place) {
      column& each = all[now.data() - all.data() + place];
      const column& old = before[place];
      if (!is_same_column(each, old)) {
        throw bad_input(
            "data.{}: has \"{}\" where the run that this one continues has \"{}\"; keep "
            "its columns, in their order",
            each.key(), excerpt(each.title()), excerpt(old.title()));
      }
      each.name = old.name;
    }
  }
}

void table_columns::require_same_places(const table_columns& earlier) const {
  const auto label = with_role(column_role::label);
  const auto before = earlier.with_role(column_role::label);
  if (!label.empty() && !before.empty() && !is_same_column(label.front(), before.front())) {
    throw bad_input(
        "data.label: is \"{}\", but the run that this one continues predicts \"{}\"; keep that "
        "column, or use train.init_from to learn another label from its weights",
        excerpt(label.front().title()), excerpt(before.front().title()));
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
  for (const column_role role : std::span{roles}.first(2)) {
    const std::string_view key = column{role}.key();
    if (!settings.has(key))
      continue;
    std::erase_if(all, [role](const column& each) { return each.role == role; });
    all.insert(std::ranges::lower_bound(all, role, {}, &column::role),
               read_column(settings, key, role));
  }
  refuse_repeats(all);
}

std::string table_columns::to_json() const {
  std::string members;
  for (const column_role role : roles) {
    std::vector<std::string> entries(with_role(role).size());
    std::ranges::transform(with_role(role), entries.begin(), column_json);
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

key_hasher make_key_hasher(std::span<const column> categorical, reading_rules rules) {
  std::vector<std::string> names;
  for (const column& each : categorical)
    names.push_back(each.name.empty() ? std::to_string(names.size()) : fold_name(each.name, rules));
  return key_hasher(names);
}

}  // namespace troupe::internal
