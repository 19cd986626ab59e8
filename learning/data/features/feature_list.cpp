#include "learning/data/features/feature_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "config/names.hpp"
#include "config/part.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {

static std::vector<feature_type> feature_types() {
  std::vector<feature_type> types;
  TROUPE_ADD_PART(types, id_feature_type);
  TROUPE_ADD_PART(types, ids_feature_type);
  TROUPE_ADD_PART(types, sequence_feature_type);
  TROUPE_ADD_PART(types, bucket_feature_type);
  TROUPE_ADD_PART(types, time_feature_type);
  TROUPE_ADD_PART(types, cross_feature_type);
  TROUPE_ADD_PART(types, number_feature_type);
  TROUPE_ADD_PART(types, vector_feature_type);
  return types;
}

namespace {

namespace feature_list_keys {
constexpr text_option name{"name", "What layers and other features call it."};
constexpr selector_option type{"type", "How it turns its cells into keys or numbers.",
                               [] { return parts_of(feature_types()); }};
constexpr auto entry = shared_as(
    "feature", object_option{"", "Keys or numbers that are made from columns.", {name, type}});
}  // namespace feature_list_keys

struct listed_feature {
  std::shared_ptr<feature> made;
  /// The role of the column that says the same, if there is one.
  std::optional<column_role> short_form;
};

std::vector<listed_feature> read_entries(section& owner, bool is_saved) {
  std::vector<listed_feature> entries;
  if (!owner.has(features_option))
    return entries;
  const std::vector<feature_type> types = feature_types();
  for (section& entry : owner.children(features_option)) {
    const std::string name(trim(feature_list_keys::name.read(entry)));
    if (!is_printable(name) || fold_name(name) == "numeric" || fold_name(name) == "categorical") {
      throw entry.refuse(feature_list_keys::name,
                         R"(must be a visible text other than "numeric" and "categorical"; a )"
                         R"(feature may name its "column" apart)");
    }
    const feature_type type = choose_type(entry, feature_list_keys::type, types);
    auto made = type.make({type.name, name, entry.path(), is_saved}, entry);
    entry.finish();
    const bool is_plain = type.short_form && made->columns().front().name == name &&
                          made->part() == source_part{name};
    entries.push_back({std::move(made), is_plain ? type.short_form : std::nullopt});
  }
  return entries;
}

feature_list with_columns(const std::vector<listed_feature>& entries, table_columns& columns) {
  feature_list features;
  std::vector<column> added;
  for (const listed_feature& entry : entries) {
    features.push_back(entry.made);
    added.insert(added.end(), entry.made->columns().begin(), entry.made->columns().end());
  }
  columns.add(added);
  return features;
}

}  // namespace

constinit const list_option features_option{
    "features", "What the model reads, beside the columns of numeric and categorical.",
    feature_list_keys::entry, optional_key};

feature_list read_features(section& data, table_columns& columns, numeric_transforms& transforms) {
  const std::vector<listed_feature> entries = read_entries(data, false);
  std::map<std::pair<bool, std::string>, const feature*> seen;
  for (const listed_feature& entry : entries) {
    const feature& made = *entry.made;
    const auto [first, is_new] = seen.try_emplace({made.has_keys(), fold_name(made.name())}, &made);
    if (!is_new) {
      throw bad_input("{}.name: \"{}\" is the name of {} already; rename one", made.path(),
                      excerpt(made.name()), first->second->path());
    }
    if (made.transform() != nullptr)
      transforms.give(made.name(), *made.transform());
  }
  if (!std::ranges::all_of(entries, [](auto& entry) { return entry.short_form.has_value(); }))
    return with_columns(entries, columns);
  std::vector<column> added(entries.size());
  std::ranges::transform(entries, added.begin(), [](const listed_feature& entry) {
    column own = entry.made->columns().front();
    own.role = *entry.short_form;
    return own;
  });
  columns.add(added);
  return {};
}

feature_list read_saved_features(section& saved, table_columns& columns) {
  return with_columns(read_entries(saved, true), columns);
}

feature_list short_form_features(std::span<const column> inputs) {
  const std::vector<feature_type> types = feature_types();
  feature_list features;
  section no_options;
  for (const column& each : inputs) {
    const auto type = std::ranges::find(types, std::optional{each.role}, &feature_type::short_form);
    if (type != types.end()) {
      features.push_back(type->make(
          {type->name, each.title(), fmt::format("data.{}", each.key()), false, each}, no_options));
    }
  }
  return features;
}

}  // namespace troupe::internal
