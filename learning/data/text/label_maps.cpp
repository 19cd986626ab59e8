#include "learning/data/text/label_maps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// Refuses `label_values` in the form that suits one label.
void require_values_by_label(section& data, std::string_view first_label) {
  section values = data.child(label_values_option);
  if (data.has(label_values_option) && values.keys().empty())
    throw data.refuse(label_values_option,
                      "is empty; give some label's values, or leave the key out");
  for (const std::string& key : values.keys()) {
    if (values.holds_object(key))
      continue;
    throw data.refuse(
        label_values_option,
        fmt::format(R"(with several labels, each has its own object, as in {{"{}": {{"{}": {}}}}})",
                    excerpt(first_label), excerpt(key), values.number(key, {})));
  }
}

label_maps read_maps_of(section& data, std::span<const task_label> wanted, reading_rules rules) {
  if (wanted.size() == 1)
    return {label_map(data, wanted.front().kind, rules, {wanted.front().name})};
  require_values_by_label(data, wanted.front().name);
  section values = data.child(label_values_option);
  label_maps labels;
  for (const task_label& each : wanted)
    labels.emplace_back(values, each.kind, rules, label_place{each.name, true});
  values.finish();
  return labels;
}

std::string list_label_names(const label_maps& labels) {
  if (labels.size() == 1)
    return "one label";
  std::vector<std::string> names;
  for (const label_map& each : labels)
    names.push_back(fmt::format("\"{}\"", excerpt(each.place().name)));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

label_maps read_label_maps(section& data, const data_request& request,
                           std::span<const std::string> names, reading_rules rules) {
  const std::vector<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, kind] : request.labels_by_name) {
    if (std::ranges::count(names, name) == 0) {
      throw bad_input("model.tasks.{}: is not in data.label; {}", excerpt(name),
                      suggest_name(name, known));
    }
  }
  std::vector<task_label> wanted;
  for (const std::string& name : names) {
    const auto own = request.labels_by_name.find(name);
    wanted.push_back({name, own == request.labels_by_name.end() ? request.labels : own->second});
  }
  return read_maps_of(data, wanted, rules);
}

label_maps respell_label_maps(section& settings, const label_maps& trained, reading_rules rules) {
  std::vector<task_label> wanted(trained.size());
  std::ranges::transform(trained, wanted.begin(), &label_map::describe);
  label_maps labels = read_maps_of(settings, wanted, rules);
  keep_labels(labels, trained);
  return labels;
}

label_maps load_label_maps(section& saved, std::string_view key, reading_rules rules) {
  saved.require(key);
  label_maps labels;
  for (section& item : saved.items(key))
    labels.emplace_back(item.child({}), rules);
  const auto suits_the_count = [&](const label_map& each) {
    return each.place().is_one_of_several == (labels.size() > 1) &&
           (labels.size() == 1 || each.kind() != label_kind::none);
  };
  if (labels.empty() || !std::ranges::all_of(labels, suits_the_count))
    throw saved.refuse(key, "must be one label without a name, or several with one");
  return labels;
}

std::string to_json(const label_maps& labels) {
  std::vector<std::string> each(labels.size());
  std::ranges::transform(labels, each.begin(), &label_map::to_json);
  return each.size() == 1 ? each.front() : fmt::format("[{}]", fmt::join(each, ","));
}

void keep_labels(label_maps& labels, const label_maps& earlier) {
  for (std::size_t number = 0; number < labels.size(); ++number) {
    if (labels.size() != earlier.size() ||
        find_same_label(labels[number], earlier) != &earlier[number]) {
      throw bad_input(
          "data.label: has {}, but the run that this one continues has {}; keep those in their "
          "order, or use train.init_from to learn other labels from its weights",
          list_label_names(labels), list_label_names(earlier));
    }
    labels[number].keep(earlier[number]);
  }
}

const label_map* find_same_label(const label_map& wanted, const label_maps& earlier) {
  // The only label of a model has no name to go by.
  if (earlier.size() == 1)
    return &earlier.front();
  const auto found = std::ranges::find(earlier, wanted.place().name,
                                       [](const label_map& each) { return each.place().name; });
  return found == earlier.end() ? nullptr : &*found;
}

}  // namespace troupe::internal
