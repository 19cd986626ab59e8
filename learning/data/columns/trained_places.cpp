#include "learning/data/columns/trained_places.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "config/error.hpp"
#include "learning/base/numbers.hpp"

namespace troupe::internal {
namespace {

/// An array's columns are numbered too, but anew, so that a gap does not show. Its numbers count
/// only if there is one for each place.
bool are_named_by_places(std::span<const std::string> names, const std::set<std::uint64_t>& read,
                         std::size_t width) {
  std::set<std::uint64_t> numbers;
  for (const std::string& name : names) {
    if (std::uint64_t number = 0; parse_index(name, number))
      numbers.insert(number);
  }
  return !numbers.empty() && *numbers.rbegin() < width &&
         (numbers.size() == width || *numbers.rbegin() >= numbers.size()) &&
         (numbers.size() == names.size() || std::ranges::includes(numbers, read));
}

/// Whether `count` columns can only be those of training, less some targets that follow the inputs.
bool keeps_places(std::size_t count, std::span<const column> targets, std::size_t last_read,
                  std::size_t width) {
  const auto absent =
      std::ranges::count_if(targets, [&](auto& each) { return each.index >= count; });
  const auto follows = [&](const column& each) { return each.index > last_read; };
  return count == width || (count + absent == width && std::ranges::all_of(targets, follows));
}

}  // namespace

std::optional<std::vector<std::string>> names_at_trained_places(const table_columns& columns,
                                                                const table_source& table) {
  std::set<std::uint64_t> read;
  for (const column& each : columns.inputs()) {
    if (each.name.empty() && each.is_required())
      read.insert(*each.index);
  }
  if (read.empty())
    return std::nullopt;
  std::vector<std::string> names = table.column_names();
  const std::vector<column> targets = columns.trained_targets.value_or(columns.targets());
  // A label that is given apart from the rows, and pandas' index, are added after their columns.
  const auto is_added = [&](const std::string& name) {
    return name.starts_with("__index_level_") ||
           (!name.empty() && std::ranges::count(columns.targets(), name, &column::name) >
                                 std::ranges::count(targets, name, &column::name));
  };
  while (!names.empty() && is_added(names.back()))
    names.pop_back();
  if (names.empty() || are_named_by_places(names, read, columns.width))
    return std::vector<std::string>();
  if (columns.width != 0 && !keeps_places(names.size(), targets, *read.rbegin(), columns.width)) {
    throw bad_input(
        "{}: has too {} columns, since the model knows its own by their places among the {} of "
        "its training files; give just those, with any value for a label that is not known",
        table.name(), names.size() < columns.width ? "few" : "many", columns.width);
  }
  return names;
}

}  // namespace troupe::internal
