#include "learning/data/csv/transforms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "config/names.hpp"
#include "learning/data/text/text_format.hpp"

namespace troupe::internal {
namespace {

constexpr std::array<std::string_view, 3> kind_names{"none", "standardize", "log1p"};
constexpr double largest_float = std::numeric_limits<float>::max();

std::string_view name_of(transform_kind kind) {
  return kind_names.at(static_cast<std::size_t>(kind));
}

transform_kind read_kind(section& owner, std::string_view key) {
  const std::string name = owner.choice(key, kind_names);
  return static_cast<transform_kind>(std::ranges::find(kind_names, name) - kind_names.begin());
}

/// Most values are small counts, and a look-up is far quicker than the logarithm.
std::array<float, 1024> small_logarithms() {
  std::array<float, 1024> table{};
  for (std::size_t count = 0; count < table.size(); ++count)
    table[count] = static_cast<float>(std::log1p(static_cast<double>(count)));
  return table;
}

float signed_log1p(double value, const std::array<float, 1024>& table) {
  const double size = std::abs(value);
  const auto whole = static_cast<int>(std::min(size, table.size() - 1.0));
  const float result = whole == size ? table[whole] : static_cast<float>(std::log1p(size));
  return value < 0 ? -result : result;
}

}  // namespace

numeric_transforms numeric_transforms::from_job(section& data) {
  numeric_transforms result;
  if (data.holds_object("numeric_transform")) {
    section columns = data.child("numeric_transform");
    for (const std::string& name : columns.keys())
      result.by_column_[name] = read_kind(columns, name);
  } else if (data.has("numeric_transform")) {
    result.for_all_ = read_kind(data, "numeric_transform");
  }
  return result;
}

numeric_transforms numeric_transforms::from_saved(section& saved, std::size_t columns) {
  numeric_transforms result;
  for (section& entry : saved.children("transforms")) {
    transform& added = result.transforms_.emplace_back(transform{read_kind(entry, "type")});
    if (added.kind == transform_kind::standardize) {
      added.mean = entry.number("mean", {-2 * largest_float, 2 * largest_float});
      added.deviation = entry.number("deviation", {.least = 0});
    }
    entry.finish();
  }
  if (result.transforms_.size() != columns)
    throw saved.refuse("transforms", "must have one entry for each numeric column");
  return result;
}

void numeric_transforms::bind(std::span<const column> numeric, bool picks) {
  transforms_.assign(numeric.size(), {.kind = for_all_.value_or(transform_kind::none),
                                      .is_given = for_all_.has_value()});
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
    transforms_[field] = {.kind = entry.second, .is_given = true};
  }
  for (std::size_t field = 0; field < transforms_.size(); ++field) {
    const bool is_open = picks && !transforms_[field].is_given;
    if (is_open || transforms_[field].kind == transform_kind::standardize)
      moments_.push_back({field, is_open});
  }
}

bool numeric_transforms::inherit(std::size_t field, const numeric_transforms& earlier,
                                 std::size_t earlier_field, const lineage& origin) {
  const transform& before = earlier.transforms_[earlier_field];
  if (transforms_[field].is_given && transforms_[field].kind != before.kind)
    return false;
  const bool is_given = std::exchange(transforms_[field], before).is_given;
  std::erase_if(moments_, [field](const moments& sums) { return sums.field == field; });
  if (origin.rules() == reading_rules::canonical && before.kind == transform_kind::standardize &&
      before.deviation == 0)
    moments_.push_back({field});
  if (before.kind == transform_kind::none && !is_given && origin.doubts_inherited_scale())
    moments_.push_back({field});
  return true;
}

std::string_view numeric_transforms::name(std::size_t field) const {
  return name_of(transforms_[field].kind);
}

void numeric_transforms::observe(std::span<const double> values) {
  for (moments& sums : moments_) {
    const double value = values[sums.field];
    if (std::isnan(value))
      continue;
    if (sums.count == 0)
      sums.first = value;
    sums.count += 1;
    sums.sum += value - sums.first;
    sums.squares += (value - sums.first) * (value - sums.first);
  }
}

void numeric_transforms::forget_rows() {
  for (moments& sums : moments_)
    sums = {sums.field, sums.is_open};
}

std::optional<std::size_t> numeric_transforms::settle(std::span<const column> numeric) {
  std::optional<std::size_t> large;
  for (const moments& sums : moments_) {
    const double count = std::max(sums.count, 1.0);
    const double shift = sums.sum / count;
    transform& how = transforms_[sums.field];
    how.mean = sums.first + shift;
    how.deviation = std::sqrt(std::max(sums.squares / count - shift * shift, 0.0));
    const double scale = std::hypot(how.mean, how.deviation);
    if (!sums.is_open && how.kind == transform_kind::none && scale > largest_inherited_scale)
      throw outgrown(fmt::format("the numbers of \"{}\"", excerpt(numeric[sums.field].title())));
    if (sums.is_open && !large && scale > largest_raw_scale)
      large = sums.field;
  }
  // Of a column that is blank or all 0 the scale is unknown, so it is left for a later run to
  // measure.
  for (const moments& sums : moments_) {
    if (sums.is_open && (large || (sums.first == 0 && sums.squares == 0)))
      transforms_[sums.field].kind = transform_kind::standardize;
  }
  moments_.clear();
  return large;
}

void numeric_transforms::apply(std::span<const double> values, float* out) const {
  static const auto table = small_logarithms();
  for (std::size_t field = 0; field < values.size(); ++field) {
    const transform& how = transforms_[field];
    const double value = values[field];
    if (std::isnan(value) || (how.kind == transform_kind::standardize && how.deviation == 0))
      out[field] = 0;
    else if (how.kind == transform_kind::log1p)
      out[field] = signed_log1p(value, table);
    else if (how.kind == transform_kind::none)
      out[field] = static_cast<float>(value);
    else
      out[field] = static_cast<float>(
          std::clamp((value - how.mean) / how.deviation, -largest_float, largest_float));
  }
}

std::string numeric_transforms::to_json() const {
  std::vector<std::string> entries;
  entries.reserve(transforms_.size());
  for (const transform& how : transforms_) {
    const std::string statistics =
        fmt::format(R"(,"mean":{},"deviation":{})", how.mean, how.deviation);
    entries.push_back(fmt::format(R"({{"type":"{}"{}}})", name_of(how.kind),
                                  how.kind == transform_kind::standardize ? statistics : ""));
  }
  return fmt::format(",\"transforms\":[{}]", fmt::join(entries, ","));
}

std::string numeric_transforms::describe(std::size_t field) const {
  const transform& how = transforms_[field];
  if (how.kind != transform_kind::standardize)
    return how.kind == transform_kind::none ? "as it is" : "log1p";
  if (how.deviation == 0)
    return "standardize: constant, so always 0";
  return fmt::format("standardize: mean {:.6g}, deviation {:.6g}", how.mean, how.deviation);
}

}  // namespace troupe::internal
