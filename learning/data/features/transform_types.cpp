#include "learning/data/features/transform_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace troupe::internal {
namespace {

void copy_values(std::span<const double> values, const column_statistics* /*statistics*/,
                 float* out) {
  for (const double value : values)
    *out++ = std::isnan(value) ? 0 : static_cast<float>(value);
}

void standardize_values(std::span<const double> values, const column_statistics* statistics,
                        float* out) {
  for (const double value : values) {
    const auto [mean, deviation] = *statistics++;
    *out++ = std::isnan(value) || deviation == 0
                 ? 0
                 : static_cast<float>(
                       std::clamp((value - mean) / deviation, -largest_float, largest_float));
  }
}

std::string describe_standardize(const column_statistics& statistics) {
  if (statistics.deviation == 0)
    return "standardize: constant, so always 0";
  return fmt::format("standardize: mean {:.6g}, deviation {:.6g}", statistics.mean,
                     statistics.deviation);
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

void log1p_values(std::span<const double> values, const column_statistics* /*statistics*/,
                  float* out) {
  static const auto table = small_logarithms();
  for (const double value : values)
    *out++ = std::isnan(value) ? 0 : signed_log1p(value, table);
}

}  // namespace

constexpr transform_type no_transform{
    .name = "none", .apply = copy_values, .describe = [](const column_statistics&) {
      return std::string("as it is");
    }};

constexpr transform_type standardize_transform{.name = "standardize",
                                               .needs_statistics = true,
                                               .apply = standardize_values,
                                               .describe = describe_standardize};

constexpr transform_type log1p_transform{
    .name = "log1p", .apply = log1p_values, .describe = [](const column_statistics&) {
      return std::string("log1p");
    }};

constexpr std::array transform_types{&no_transform, &standardize_transform, &log1p_transform};

static constexpr name_list transform_names() {
  name_list names;
  for (const transform_type* type : transform_types)
    names.push_back(type->name);
  return names;
}

static constexpr choice_option any_transform = shared_as(
    "transform",
    choice_option{"", "standardize gives (x - mean) / deviation, and log1p sign(x) * log(1 + |x|).",
                  transform_names()});

constinit const choice_option transform_choice = any_transform;

constinit const choice_option own_transform_option =
    with_key("transform", "What becomes of it. By default, as data.numeric_transform says.",
             any_transform, optional_key);

const transform_type& read_transform(section& owner, std::string_view key) {
  return *transform_types.at(with_key(key, {}, transform_choice).read_as<std::size_t>(owner));
}

}  // namespace troupe::internal
