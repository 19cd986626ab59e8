#include "learning/data/table/feature_lineage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"

namespace troupe::internal {
namespace {

constexpr std::string_view history_features_key = "history_features";

error changed_feature(const feature& now, const feature& before) {
  if (now.is_short() && before.is_short()) {
    return bad_input(
        "{}: the column with index {} has no name, so its keys follow from its place in this list, "
        "which differs from that in the run that this one continues; keep its place",
        now.path(), now.name());
  }
  return bad_input(
      "{}: the run that this one continues has \"{}\" as {}, and what it learnt of that would be "
      "wrong now; keep it so, or give the feature another name to learn it afresh",
      now.path(), excerpt(now.name()), before.to_json().substr(0, 300));
}

}  // namespace

void inherit_features(const feature_set& features, numeric_transforms& transforms,
                      const feature_set& earlier, const numeric_transforms& earlier_transforms,
                      const lineage& origin) {
  for (const auto& each : features.all()) {
    const feature* const before = earlier.find(each->name(), each->has_keys());
    if (before == nullptr)
      continue;
    const bool is_same = each->is_same(*before);
    if (origin.continues() &&
        (!is_same || features.part_of(*each).dim != earlier.part_of(*before).dim)) {
      throw changed_feature(*each, *before);
    }
    if (is_same)
      each->inherit(*before);
    if (each->kind() != feature_kind::number || before->kind() != feature_kind::number)
      continue;
    const std::size_t field = each->place().word;
    const std::size_t earlier_field = before->place().word;
    if (!transforms.inherit(field, earlier_transforms, earlier_field, origin) &&
        origin.continues()) {
      throw bad_input(
          "{}: is {} for \"{}\", but the run that this one continues has {}; keep that",
          each->transform() != nullptr ? each->path() + ".transform" : "data.numeric_transform",
          transforms.name(field), excerpt(each->name()), earlier_transforms.name(earlier_field));
    }
  }
}

std::shared_ptr<const history_features> history_features::from_saved(section& saved,
                                                                     reading_rules rules) {
  if (!saved.has(history_features_key))
    return nullptr;
  section own = saved.child(history_features_key);
  auto result = std::make_shared<history_features>();
  result->columns = table_columns::from_saved(own, 0);
  const feature_list listed = read_saved_features(own, result->columns);
  own.finish();
  result->columns.check(own.path());
  result->features = feature_set(result->columns.inputs(), listed, rules);
  return result;
}

std::string history_features::to_json() const {
  return fmt::format(R"(,"{}":{{{}}})", history_features_key,
                     (columns.to_json() + features.to_json()).substr(1));
}

std::vector<column> history_features::witnesses() const {
  std::vector<column> result(columns.inputs().begin(), columns.inputs().end());
  for (column& each : result) {
    each.role = column_role::witness;
    each.need = column_need::if_present;
    each.holds_numbers = false;
  }
  return result;
}

bool history_features::shares_column_with(const table_columns& other) const {
  std::set<std::string> titles;
  for (const column& each : other.inputs())
    titles.insert(fold_name(each.title()));
  return std::ranges::any_of(columns.inputs(), [&](const column& each) {
    return titles.contains(fold_name(each.title()));
  });
}

}  // namespace troupe::internal
