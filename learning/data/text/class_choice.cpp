#include "learning/data/text/class_choice.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace troupe::internal {
namespace {

/// Of a file whose labels mix numbers and texts, whether most rows have texts.
bool is_mostly_text(const label_counts& counts) {
  std::array<std::uint64_t, 2> rows{};
  for (const auto& [name, seen] : counts)
    rows[name.is_text ? 1 : 0] += seen.rows;
  return rows[1] > rows[0];
}

/// The two commonest, sorted. A tie goes to numbers, to 0 and 1, and then to the one seen first.
std::vector<label> two_commonest(std::vector<label> labels, const label_counts& counts) {
  // Clicks can be rarer than a junk label.
  if (!is_mostly_text(counts) && std::ranges::count(labels, false, &label::is_text) >= 2)
    std::erase_if(labels, [](const label& name) { return name.is_text; });
  std::ranges::sort(labels, {}, [&](const label& name) {
    const label_occurrences& seen = counts.at(name);
    return std::tuple{~seen.rows, name.is_text, name.number != 0 && name.number != 1,
                      seen.first_row};
  });
  labels.resize(std::min<std::size_t>(labels.size(), 2));
  std::ranges::sort(labels);
  return labels;
}

std::vector<label> choose_two(std::vector<label> labels, const label_counts& counts,
                              reading_rules rules) {
  if (rules == reading_rules::verbatim)
    return two_commonest(std::move(labels), counts);
  std::int64_t lead_of_unit_range = 0;
  for (const auto& [name, seen] : counts) {
    const auto rows = static_cast<std::int64_t>(seen.rows);
    lead_of_unit_range += name.is_fraction() || truth_of(name).has_value() ? rows : -rows;
  }
  if (lead_of_unit_range > 0 && std::ranges::any_of(labels, &label::is_fraction))
    return {label({}, {0}), label({}, {1})};
  // The commonest spelling of each truth value stands for the others.
  std::ranges::stable_sort(labels, {}, [&](const label& name) { return ~counts.at(name).rows; });
  std::array<bool, 2> seen{};
  std::erase_if(labels, [&](const label& name) {
    const auto truth = truth_of(name);
    return truth && std::exchange(seen.at(*truth ? 1 : 0), true);
  });
  return two_commonest(std::move(labels), counts);
}

}  // namespace

label_kind choose_kind(const label_counts& counts) {
  const bool texts = is_mostly_text(counts);
  std::array<bool, 2> truths{};
  std::ptrdiff_t others = 0;
  for (const auto& [name, seen] : counts) {
    if (!texts && name.is_fraction())
      return label_kind::number;
    if (const auto truth = truth_of(name))
      truths.at(*truth ? 1 : 0) = true;
    else if (name.is_text == texts)
      ++others;
  }
  if (others + std::ranges::count(truths, true) <= 2)
    return label_kind::binary;
  return texts ? label_kind::classes : label_kind::number;
}

std::vector<label> choose_classes(const label_counts& counts, label_kind kind, reading_rules rules,
                                  bool one_sort) {
  const bool texts = is_mostly_text(counts);
  std::vector<label> labels;
  for (const auto& [name, seen] : counts) {
    if (!one_sort || name.is_text == texts)
      labels.push_back(name);
  }
  if (kind == label_kind::binary)
    labels = choose_two(std::move(labels), counts, rules);
  if (std::ranges::any_of(labels, &label::is_text))
    std::ranges::sort(labels, {}, &label::spelling);
  if (rules == reading_rules::canonical && kind == label_kind::binary && labels.size() == 2 &&
      truth_of(labels[0]) == true && truth_of(labels[1]) == false)
    std::swap(labels[0], labels[1]);
  return labels;
}

}  // namespace troupe::internal
