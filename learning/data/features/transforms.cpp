#include "learning/data/features/transforms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "config/names.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {
namespace {

constexpr map_option transform_by_column{"", "", transform_choice, presence::required, true};

}  // namespace

constinit const either_option numeric_transform_option{
    "numeric_transform",
    "One transform for all numeric columns, or an object from column to transform. By default, as "
    "standardize says.",
    {transform_choice, transform_by_column},
    optional_key};

constinit const boolean_option standardize_option{
    "standardize",
    "Whether the numeric columns without a transform are standardized, except those of only 0 and "
    "1. If not, they stay as they are unless one is large. By default true with model.type.",
    optional_key};

numeric_transforms numeric_transforms::from_job(section& data) {
  numeric_transforms result;
  result.standardizes_ = standardize_option.read(data, false);
  if (data.holds_object(numeric_transform_option)) {
    section columns = data.child(numeric_transform_option);
    for (const std::string& name : columns.keys())
      result.by_column_[name] = &read_transform(columns, name);
  } else if (data.has(numeric_transform_option)) {
    result.for_all_ = &read_transform(data, numeric_transform_option);
  }
  return result;
}

numeric_transforms numeric_transforms::from_saved(section& saved, std::size_t columns) {
  numeric_transforms result;
  for (section& entry : saved.children("transforms")) {
    const transform_type& type = read_transform(entry, "type");
    result.transforms_.push_back({&type});
    column_statistics& statistics = result.statistics_.emplace_back();
    if (type.needs_statistics) {
      statistics.mean = entry.number("mean", {-2 * largest_float, 2 * largest_float});
      statistics.deviation = entry.number("deviation", {.least = 0});
    }
    entry.finish();
  }
  if (result.transforms_.size() != columns)
    throw saved.refuse("transforms", "must have one entry for each numeric column");
  result.find_runs();
  return result;
}

void numeric_transforms::give(const std::string& name, const transform_type& type) {
  if (!by_column_.emplace(name, &type).second)
    throw bad_input("data.numeric_transform: \"{}\" has a transform in data.features; keep one",
                    excerpt(name));
}

void numeric_transforms::bind(std::span<const column> numeric, bool picks) {
  transforms_.assign(numeric.size(), {});
  statistics_.assign(numeric.size(), {});
  std::vector<std::string> titles(numeric.size());
  std::ranges::transform(numeric, titles.begin(), &column::title);
  const name_index lookup(titles);
  for (const auto& entry : by_column_) {
    const auto has_index = [&](const column& each) {
      return each.index && std::to_string(*each.index) == entry.first;
    };
    const auto named = lookup.find(entry.first);
    const std::size_t field =
        named ? *named : std::ranges::find_if(numeric, has_index) - numeric.begin();
    if (field == numeric.size())
      throw bad_input("data.numeric_transform: data.numeric has {}",
                      no_such_column(entry.first, titles));
    if (transforms_[field].is_given)
      throw bad_input("data.numeric_transform: has \"{}\" twice; keep one", excerpt(titles[field]));
    transforms_[field] = {.type = entry.second, .is_given = true};
  }
  for (std::size_t field = 0; field < transforms_.size(); ++field) {
    if (for_all_ != nullptr && !transforms_[field].is_given)
      transforms_[field] = {.type = for_all_, .is_given = true};
    const bool is_open = picks && !transforms_[field].is_given;
    if (is_open || transforms_[field].type->needs_statistics)
      moments_.push_back({field, is_open});
  }
}

bool numeric_transforms::inherit(std::size_t field, const numeric_transforms& earlier,
                                 std::size_t earlier_field, const lineage& origin) {
  const transform& before = earlier.transforms_[earlier_field];
  if (transforms_[field].is_given && transforms_[field].type != before.type)
    return false;
  const bool is_given = std::exchange(transforms_[field], before).is_given;
  statistics_[field] = earlier.statistics_[earlier_field];
  std::erase_if(moments_, [field](const moments& sums) { return sums.field == field; });
  if (origin.rules() == reading_rules::canonical && before.type->needs_statistics &&
      statistics_[field].deviation == 0)
    moments_.push_back({field});
  if (before.type == &no_transform && !is_given && origin.doubts_inherited_scale())
    moments_.push_back({field});
  return true;
}

std::string_view numeric_transforms::name(std::size_t field) const {
  return transforms_[field].type->name;
}

void numeric_transforms::observe(row_words words) {
  for (moments& sums : moments_) {
    const auto value = std::bit_cast<double>(words[sums.field]);
    if (std::isnan(value))
      continue;
    if (sums.count == 0)
      sums.first = value;
    sums.count += 1;
    sums.is_flag = sums.is_flag && (value == 0 || value == 1);
    sums.sum += value - sums.first;
    sums.squares += (value - sums.first) * (value - sums.first);
  }
}

std::optional<std::size_t> numeric_transforms::fit(std::span<const column> numeric) {
  std::optional<std::size_t> large;
  for (const moments& sums : moments_) {
    const double count = std::max(sums.count, 1.0);
    const double shift = sums.sum / count;
    column_statistics& measured = statistics_[sums.field];
    measured.mean = sums.first + shift;
    measured.deviation = std::sqrt(std::max(sums.squares / count - shift * shift, 0.0));
    const double scale = std::hypot(measured.mean, measured.deviation);
    if (!sums.is_open && transforms_[sums.field].type == &no_transform &&
        scale > largest_inherited_scale)
      throw outgrown(fmt::format("the numbers of \"{}\"", excerpt(numeric[sums.field].title())));
    if (sums.is_open && !standardizes_ && !large && scale > largest_raw_scale)
      large = sums.field;
  }
  // Of a column that is blank or all 0 the scale is unknown, so it is left for a later run to
  // measure.
  for (const moments& sums : moments_) {
    const bool is_blank = sums.first == 0 && sums.squares == 0;
    // A rare flag would become a huge number.
    if (sums.is_open && (large || is_blank || (standardizes_ && !sums.is_flag)))
      transforms_[sums.field].type = &standardize_transform;
  }
  moments_.clear();
  find_runs();
  return large;
}

void numeric_transforms::find_runs() {
  runs_.clear();
  for (std::size_t field = 0; field < transforms_.size(); ++field) {
    if (field == 0 || transforms_[field].type != transforms_[field - 1].type)
      runs_.push_back({field, 0});
    ++runs_.back().count;
  }
}

void numeric_transforms::apply(row_words words, float* out) const {
  for (const auto [first, count] : runs_)
    transforms_[first].type->apply(words.subspan(first, count), &statistics_[first], out + first);
}

std::string numeric_transforms::to_json() const {
  std::vector<std::string> entries(transforms_.size());
  for (std::size_t field = 0; field < entries.size(); ++field) {
    const std::string statistics = fmt::format(
        R"(,"mean":{},"deviation":{})", statistics_[field].mean, statistics_[field].deviation);
    entries[field] = fmt::format(R"({{"type":"{}"{}}})", name(field),
                                 transforms_[field].type->needs_statistics ? statistics : "");
  }
  return fmt::format(",\"transforms\":[{}]", fmt::join(entries, ","));
}

std::string numeric_transforms::describe(std::size_t field) const {
  return transforms_[field].type->describe(statistics_[field]);
}

}  // namespace troupe::internal
